"""The decorators, run records and artifacts that every flow uses."""
