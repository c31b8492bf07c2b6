"""Writes every table of the schema, from one snapshot, and the configuration to a backup file."""

import io
from datetime import UTC, datetime
from pathlib import Path

from psycopg2.sql import SQL, Identifier

from nightscore.progress import track_progress
from nightscore.results.maintenance import BackupResult
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock
from nightscore.tasks.maintenance.backup.archive import (
    FORMAT_VERSION,
    MANIFEST_NAME,
    Manifest,
    create_archive,
)
from nightscore.tasks.maintenance.backup.configuration import (
    get_portable_settings,
    read_configuration_files,
)


def create_backup(database: Database, path: Path) -> BackupResult:
    """Write a backup to `path`. Loads, scoring and training continue meanwhile."""
    files = read_configuration_files(database.settings)
    settings, secret_names = get_portable_settings(database.settings)
    with database.open_lock_transaction() as lock_transaction:
        # Taken before the snapshot, in which a table that a migration rewrites would look empty.
        lock_transaction.acquire_lock(Lock.MIGRATION, shared=True)
        with (
            create_archive(path) as archive,
            database.transaction(repeatable_read=True) as transaction,
            transaction.cursor() as cursor,
            track_progress("Backing up") as advance,
        ):
            manifest = Manifest(
                format_version=FORMAT_VERSION,
                schema_version=transaction.fetch_value("schema.get_revision"),
                created_at=datetime.now(UTC),
                review_count=transaction.fetch_value("backup.count_reviews"),
                tables=dict(map(tuple, transaction.execute("backup.list_tables"))),
                # A sequence is outside the snapshot, and so at least as high as any id in it.
                sequences=list(map(tuple, transaction.execute("backup.list_sequences"))),
                files=list(files),
                settings=settings,
            )
            archive.writestr(MANIFEST_NAME, manifest.model_dump_json(indent=2))
            for name, content in files.items():
                archive.writestr(f"files/{name}", content)
            for name, columns in manifest.tables.items():
                statement = SQL("COPY {} ({}) TO STDOUT").format(
                    Identifier(name), SQL(", ").join(map(Identifier, columns))
                )
                member = archive.open(f"tables/{name}", "w", force_zip64=True)
                # COPY writes each row separately.
                with io.BufferedWriter(member, 1 << 20) as writer:
                    cursor.copy_expert(statement, writer)
                advance(cursor.rowcount)
    return BackupResult(
        path=path,
        reviews=manifest.review_count,
        size_bytes=path.stat().st_size,
        files=manifest.files,
        omitted_settings=secret_names,
    )
