"""Converts the cells of mapped columns to the values of review fields."""
