"""Comparison and tuning of architectures."""
