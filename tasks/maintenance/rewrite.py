"""Removes erased rows from the server's files: tables, indexes, statistics, WAL and the log."""

import time
from collections.abc import Iterable

from psycopg2.errorcodes import LOCK_NOT_AVAILABLE
from psycopg2.sql import SQL, Identifier

from nightscore.errors import TransientError
from nightscore.progress import track_progress
from nightscore.results.maintenance import RewriteResult
from nightscore.sql.database import Database, StatementError
from nightscore.sql.embedded.server import EmbeddedServer

# Larger tables take more than about a minute to rewrite.
MAX_IMMEDIATE_REWRITE_BYTES = 2 * 1024**3
# A waiting rewrite blocks the table's readers, so it waits only briefly.
IMMEDIATE_TIMEOUT_SECONDS = 3.0
_NIGHTLY_TIMEOUT_SECONDS = 30.0

_EXTERNAL_SERVER_NOTE = "the server's write-ahead log, its archives, replicas and backups"
_STATISTICS_NOTE = "old rows of pg_statistic, until a superuser runs VACUUM FULL pg_statistic"


def rewrite_after_erasure(database: Database) -> RewriteResult:
    """Rewrite the files now, unless they are large or in use. Then the next nightly run does."""
    return _rewrite_files(database, MAX_IMMEDIATE_REWRITE_BYTES, IMMEDIATE_TIMEOUT_SECONDS)


def finish_erasures(database: Database) -> RewriteResult:
    """Rewrite the files if an erasure has left that to the nightly run."""
    return _rewrite_files(database, float("inf"), _NIGHTLY_TIMEOUT_SECONDS)


def _rewrite_files(database: Database, max_bytes: float, timeout_seconds: float) -> RewriteResult:
    with database.transaction() as transaction:
        if not (pending_ids := transaction.fetch_column("rewrite.list_pending")):
            return RewriteResult()
        tables = transaction.fetch_rows("rewrite.list_tables")
        is_superuser = transaction.fetch_value("rewrite.is_superuser")
    remaining_copies = [] if database.embedded else [_EXTERNAL_SERVER_NOTE]
    if not is_superuser:
        remaining_copies.append(_STATISTICS_NOTE)
    if other_tables := [table["relname"] for table in tables if not table["is_owned"]]:
        remaining_copies.append(
            f"deleted rows of {', '.join(other_tables)}, until their owner runs VACUUM FULL"
        )
    names = [Identifier("nightscore", table["relname"]) for table in tables if table["is_owned"]]
    is_small = sum(table["size"] for table in tables) <= max_bytes
    is_finished = False
    try:
        transaction_id = _replace_statistics(database, names, is_superuser)
        if is_small and _wait_for_older_transactions(database, transaction_id, timeout_seconds):
            catalogs = [Identifier("pg_catalog", "pg_statistic")] if is_superuser else []
            _rewrite_tables(database, [*names, *catalogs], timeout_seconds)
            if database.embedded:
                _purge_server_files(database, database.embedded)
            with database.transaction() as transaction:
                transaction.execute("rewrite.delete_pending", ids=pending_ids)
            is_finished = True
    except TransientError:
        # For example, the disk has no room for the copy of a table. The rows are deleted anyway.
        pass
    except StatementError as error:
        if error.sqlstate != LOCK_NOT_AVAILABLE:
            raise
    return RewriteResult(rewrite_pending=not is_finished, remaining_copies=remaining_copies)


def _replace_statistics(database: Database, tables: list[Identifier], is_superuser: bool) -> str:
    """Sample the tables again, and return the id of the transaction that did."""
    with database.transaction() as transaction, transaction.cursor() as cursor:
        if tables:
            # Taken before any row of pg_statistic is locked, as a concurrent ANALYZE does.
            table_list = SQL(", ").join(tables)
            cursor.execute(f"SET LOCAL lock_timeout = {IMMEDIATE_TIMEOUT_SECONDS * 1000:.0f}")
            cursor.execute(SQL("LOCK {} IN SHARE UPDATE EXCLUSIVE MODE").format(table_list))
            if is_superuser:
                transaction.execute("rewrite.delete_statistics")
            cursor.execute(SQL("ANALYZE {}").format(table_list))
        return str(transaction.fetch_value("rewrite.get_transaction_id"))


def _wait_for_older_transactions(
    database: Database, transaction_id: str, timeout_seconds: float
) -> bool:
    """Return whether every transaction that could see the deleted rows has ended in time."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with database.transaction() as transaction:
            if not transaction.fetch_value(
                "rewrite.has_older_transaction", transaction_id=transaction_id
            ):
                return True
        time.sleep(0.05)
    return False


def _rewrite_tables(
    database: Database, tables: Iterable[Identifier], timeout_seconds: float
) -> None:
    with track_progress("Rewriting tables") as advance:
        for table in tables:
            statement = SQL("VACUUM FULL {}").format(table)
            database.execute_with_autocommit(statement, round(timeout_seconds * 1000))
            advance(1)


def _purge_server_files(database: Database, server: EmbeddedServer) -> None:
    """Remove the old WAL segments, the files of replaced and orphaned tables, and the log."""
    # An earlier release may have started the server, with wal_recycle on.
    server.write_configuration()
    with database.transaction() as transaction:
        transaction.execute("rewrite.reload_configuration")
        for path in transaction.fetch_column("rewrite.list_orphaned_files"):
            (server.data_directory / path).unlink(missing_ok=True)
        # Segments that were recycled for future use still have their old content.
        last_segment = transaction.fetch_value("rewrite.get_last_wal_segment")
        while transaction.fetch_value("rewrite.switch_wal_segment") < last_segment:
            pass
    database.execute_with_autocommit(SQL("CHECKPOINT"))
    server.log_path.write_bytes(b"")
