"""Migrates the SQLite database in which the private Prefect server stores its run history."""

import asyncio
import os
import sqlite3
import warnings
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from nightscore.atomic_write import write_atomically


def migrate_history_database(directory: Path) -> None:
    """Create or upgrade the database in `directory`, which is this process's PREFECT_HOME."""
    from prefect.server.database import provide_database_interface

    path = directory / "prefect.db"
    # Alembic takes half a second to find that no migration is pending.
    marker_path = directory / f"migrated-{version('prefect')}"
    if not path.exists():
        _create_database(path)
    elif not marker_path.exists():
        asyncio.run(provide_database_interface().create_db())
    marker_path.touch()


def _create_database(path: Path) -> None:
    """Apply Prefect's migrations to an in-memory database, and write it to `path`.

    Prefect applies them through aiosqlite, whose thread switches take three times as long.
    """
    import sqlalchemy
    from alembic.runtime.environment import EnvironmentContext
    from alembic.script import ScriptDirectory
    from prefect.server.database import provide_database_interface
    from prefect.server.database.alembic_commands import alembic_config
    from prefect.server.database.orm_models import Base

    config = alembic_config()
    scripts = ScriptDirectory.from_config(config)
    scripts.version_locations = [str(provide_database_interface().orm.versions_dir)]
    environment = EnvironmentContext(
        config, scripts, fn=lambda revision, _: scripts._upgrade_revs("head", revision)
    )
    with closing(sqlite3.connect(":memory:")) as database:
        engine = sqlalchemy.create_engine("sqlite://", creator=lambda: database)
        with (
            engine.connect() as connection,
            environment,
            warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning),
        ):
            environment.configure(
                connection, target_metadata=Base.metadata, transaction_per_migration=True
            )
            environment.run_migrations()
        # SQLite would apply the write-ahead log of a deleted database to the new one.
        path.with_name(f"{path.name}-wal").unlink(missing_ok=True)
        with write_atomically(path) as file:
            file.write(database.serialize())
            file.flush()
            os.fsync(file)
