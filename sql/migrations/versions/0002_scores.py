"""Models, the scoring queue and scores."""

from nightscore.sql.migrate import execute_revision_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    execute_revision_script(__file__)
