"""Runs, loads, reviews, rejects and labels."""

from nightscore.sql.migrate import execute_revision_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    execute_revision_script(__file__)
