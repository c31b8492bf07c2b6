"""Backs up an installation to one file, and restores it."""
