"""Identity and concurrent loads."""

from nightscore.sql.migrate import execute_revision_script

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    execute_revision_script(__file__)
