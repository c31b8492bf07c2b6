"""Migrates the schema with Alembic."""

import threading
from pathlib import Path

from nightscore.errors import NightscoreError
from nightscore.sql.transaction import Lock, Transaction

_MIGRATIONS_DIRECTORY = Path(__file__).parent / "migrations"
_MIN_SERVER_VERSION = 14
# `alembic.context` and `alembic.op` are global, so threads must not migrate two databases at once.
_alembic_lock = threading.Lock()


def list_revisions() -> list[str]:
    """Return the schema versions that this release knows, oldest first."""
    return sorted(path.name[:4] for path in _MIGRATIONS_DIRECTORY.glob("versions/*.sql"))


def migrate_schema(transaction: Transaction, target_revision: str | None = None) -> None:
    """Upgrade the schema to `target_revision`, by default the latest. Safe to run concurrently."""
    revisions = list_revisions()
    target_revision = target_revision or revisions[-1]
    if _get_revision(transaction) == target_revision:
        return
    transaction.acquire_lock(Lock.MIGRATION)
    current_revision = _get_revision(transaction)
    if current_revision and current_revision not in revisions:
        raise NightscoreError(
            f"The database has schema version {current_revision}, but this release supports at "
            f"most {revisions[-1]}. Upgrade nightscore."
        )
    server_version, encoding, has_schema = transaction.execute("schema.get_server_info").one()
    if server_version < _MIN_SERVER_VERSION or encoding != "UTF8":
        raise NightscoreError(
            f"nightscore requires Postgres {_MIN_SERVER_VERSION} or newer and the encoding UTF8, "
            f"but the server is Postgres {server_version} with the encoding {encoding}."
        )
    # An administrator may have created the schema for a role without the CREATE privilege.
    if not has_schema:
        transaction.execute("schema.create")

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": transaction.connection})
    config.set_main_option("script_location", str(_MIGRATIONS_DIRECTORY).replace("%", "%%"))
    with _alembic_lock:
        command.upgrade(config, target_revision)


def execute_revision_script(revision_file: str) -> None:
    """Execute the .sql file that has the same stem as the Alembic module `revision_file`."""
    from alembic import op

    script = Path(revision_file).with_suffix(".sql").read_text(encoding="utf-8")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})


def _get_revision(transaction: Transaction) -> str | None:
    if not transaction.fetch_value("schema.has_version_table"):
        return None
    return str(transaction.fetch_value("schema.get_revision"))
