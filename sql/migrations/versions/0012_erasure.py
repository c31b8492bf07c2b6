"""Erasure and read-only access."""

from nightscore.sql.migrate import execute_revision_script

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    execute_revision_script(__file__)
