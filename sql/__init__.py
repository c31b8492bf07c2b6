"""Postgres: migrations, named queries, connections and the embedded server."""
