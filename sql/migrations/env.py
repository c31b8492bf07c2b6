"""Alembic's entry point. Migrations run inside the caller's transaction and lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table_schema="nightscore"
)
context.run_migrations()
