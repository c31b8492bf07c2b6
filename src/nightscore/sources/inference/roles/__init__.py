"""Assigns a column to each role, such as the text or the rating."""
