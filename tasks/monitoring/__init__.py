"""The monitoring stage: model health and alerts."""
