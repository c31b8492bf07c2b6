"""Stores the rows of one extract as one load."""
