"""Daily totals, maintained by triggers."""

from nightscore.sql.migrate import execute_revision_script

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    execute_revision_script(__file__)
