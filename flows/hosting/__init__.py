"""The private Prefect server and its environment."""
