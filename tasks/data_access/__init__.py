"""Reads stored results: browsing, search, status, exports and read-only SQL."""
