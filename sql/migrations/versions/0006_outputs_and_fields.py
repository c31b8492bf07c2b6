"""Review fields, model outputs and their corrections."""

from nightscore.sql.migrate import execute_revision_script

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    execute_revision_script(__file__)
