"""Daily totals of tones and topics."""

from nightscore.sql.migrate import execute_revision_script

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    execute_revision_script(__file__)
