"""Model health."""

from nightscore.sql.migrate import execute_revision_script

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    execute_revision_script(__file__)
