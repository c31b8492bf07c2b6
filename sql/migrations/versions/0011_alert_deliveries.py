"""The delivery of each alert to each URL."""

from nightscore.sql.migrate import execute_revision_script

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    execute_revision_script(__file__)
