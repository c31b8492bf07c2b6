"""The maintenance stage: corrections, undo, erasure and vacuuming."""
