"""Scoring and training on other machines."""
