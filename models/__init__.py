"""Prediction and training. Imports neither the database nor Prefect."""
