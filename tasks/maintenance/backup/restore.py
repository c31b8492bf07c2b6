"""Loads a backup into an empty database, in one transaction."""

from collections.abc import Callable, Iterable
from graphlib import TopologicalSorter
from pathlib import Path
from zipfile import ZipFile

from psycopg2.sql import SQL, Identifier

from nightscore.errors import InputError
from nightscore.progress import track_progress
from nightscore.results.maintenance import RestoreResult
from nightscore.sql.database import Database
from nightscore.sql.migrate import list_revisions, migrate_schema
from nightscore.sql.transaction import Lock, Transaction
from nightscore.tasks.maintenance.backup.archive import Manifest, open_archive
from nightscore.tasks.maintenance.backup.configuration import restore_configuration
from nightscore.tasks.reviews import lock_all_sources


def restore_backup(get_database: Callable[[], Database], path: Path) -> RestoreResult:
    """Restore the backup at `path`. `get_database` is called only after the file is verified.

    Raises:
        InputError: The backup is damaged, or the database is not empty. Nothing was changed.
    """
    with open_archive(path) as (archive, manifest):
        revisions = list_revisions()
        if manifest.schema_version not in revisions:
            raise InputError(
                f"{path} has schema version {manifest.schema_version}, but this release supports "
                f"at most {revisions[-1]}. Upgrade nightscore."
            )
        database = get_database()
        with database.transaction() as transaction:
            _lock_empty_database(transaction)
            if manifest.schema_version != revisions[-1]:
                _recreate_schema(transaction, manifest.schema_version)
            skipped_tables = _copy_tables(transaction, archive, manifest)
            migrate_schema(transaction)
            transaction.execute("sharing.grant_privileges")
            _execute_for_tables(transaction, "ANALYZE {}", _list_tables(transaction))
            # Before the commit, after which a repeated restore would be refused.
            files = {name: archive.read(f"files/{name}") for name in manifest.files}
            paths = restore_configuration(database.settings, files, manifest.settings)
    return RestoreResult(
        path=path,
        reviews=manifest.review_count,
        created_at=manifest.created_at,
        files=paths,
        skipped_tables=skipped_tables,
    )


def _lock_empty_database(transaction: Transaction) -> None:
    # The first check refuses a database that is in use without blocking it.
    _check_database_is_empty(transaction)
    transaction.acquire_lock(Lock.MIGRATION)
    lock_all_sources(transaction)
    _execute_for_tables(transaction, "LOCK {}", _list_tables(transaction))
    _check_database_is_empty(transaction)


def _check_database_is_empty(transaction: Transaction) -> None:
    if contents := transaction.fetch_column("backup.list_contents"):
        raise InputError(
            f"The database is not empty: it holds {', '.join(contents)}. Nothing was changed. "
            "Restore into a new NIGHTSCORE_HOME, or a new database in NIGHTSCORE_DATABASE_URL."
        )


def _recreate_schema(transaction: Transaction, revision: str) -> None:
    """Replace the schema's objects with those of the earlier `revision`."""
    if views := transaction.fetch_column("backup.list_dependent_views"):
        raise InputError(
            f"The backup has the earlier schema version {revision}, so the tables must be "
            f"recreated, but these views depend on them: {', '.join(views)}. Nothing was changed. "
            "Create the views after the restore."
        )
    with transaction.cursor() as cursor:
        for statement in transaction.fetch_column("backup.list_drop_statements"):
            cursor.execute(statement)
    migrate_schema(transaction, revision)


def _copy_tables(transaction: Transaction, archive: ZipFile, manifest: Manifest) -> list[str]:
    """Replace the rows of each table, and return the backup's tables that the schema lacks."""
    names = manifest.tables.keys() & _list_tables(transaction)
    sorter = TopologicalSorter[str](dict.fromkeys(sorted(names), ()))
    for name, referenced_name in transaction.execute("backup.list_foreign_keys"):
        sorter.add(name, referenced_name)
    with transaction.cursor() as cursor, track_progress("Restoring") as advance:
        # The triggers maintain totals, which the backup has already.
        for name in names:
            _execute_for_tables(transaction, "ALTER TABLE {} DISABLE TRIGGER USER", [name])
        _execute_for_tables(transaction, "TRUNCATE {} RESTART IDENTITY", names)
        # Building an index from all rows is faster than updating it for each.
        index_statements = transaction.execute("backup.list_secondary_indexes").all()
        for drop_statement, _ in index_statements:
            cursor.execute(drop_statement)
        for name in filter(names.__contains__, sorter.static_order()):
            statement = SQL("COPY {} ({}) FROM STDIN (FREEZE)").format(
                Identifier(name), SQL(", ").join(map(Identifier, manifest.tables[name]))
            )
            with archive.open(f"tables/{name}") as member:
                cursor.copy_expert(statement, member, size=1 << 20)
            advance(cursor.rowcount)
            _execute_for_tables(transaction, "ALTER TABLE {} ENABLE TRIGGER USER", [name])
        for _, create_statement in index_statements:
            cursor.execute(create_statement)
    for name, column, value in manifest.sequences:
        if name in names:
            transaction.execute("backup.set_sequence", table=name, column=column, value=value)
    return sorted(manifest.tables.keys() - names)


def _list_tables(transaction: Transaction) -> list[str]:
    return transaction.fetch_column("backup.list_tables")


def _execute_for_tables(transaction: Transaction, template: str, names: Iterable[str]) -> None:
    with transaction.cursor() as cursor:
        cursor.execute(SQL(template).format(SQL(", ").join(map(Identifier, names))))
