"""Inference of headers, column roles, dates, ratings and labels."""
