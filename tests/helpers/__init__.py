"""Functions that tests and benchmarks import."""
