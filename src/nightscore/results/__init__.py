"""The typed results that cross package boundaries, one module for each stage."""
