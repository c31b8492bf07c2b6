"""Alerts that have been sent."""

from nightscore.sql.migrate import execute_revision_script

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    execute_revision_script(__file__)
