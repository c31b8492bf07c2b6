"""Implementations of `Source`, one module for each kind."""
