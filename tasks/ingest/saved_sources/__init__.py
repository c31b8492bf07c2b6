"""Saved sources: the paths, queries and stores that every run reads."""
