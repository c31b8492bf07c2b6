"""Saved sources of any kind."""

from nightscore.sql.migrate import execute_revision_script

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    execute_revision_script(__file__)
