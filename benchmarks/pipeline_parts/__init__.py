"""The parts of benchmarks/pipeline.py, and the corpus that they share."""
