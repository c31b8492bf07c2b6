"""Prefect wiring: order, retries, fan-out and serving."""
