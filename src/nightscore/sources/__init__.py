"""Reads files, DataFrames and queries as chunks of reviews with a standard schema."""
