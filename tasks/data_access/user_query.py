"""Runs a user's SQL query without the means to write."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from psycopg2.errorcodes import INVALID_CURSOR_DEFINITION

from nightscore.errors import InputError
from nightscore.sql.database import Database, StatementError
from nightscore.sql.row_stream import FETCH_BATCH_SIZE, Row, RowStream

_HINT = "`sql` runs one query, and only reads."


@contextmanager
def run_user_query(database: Database, query: str) -> Iterator[RowStream]:
    """Execute `query` and yield its rows. Unqualified names resolve in `nightscore`, then `public`.

    The transaction is read-only and never commits. Ctrl-C cancels the query on the server.

    Raises:
        InputError: `query` is invalid, writes, or has more than one statement.
    """
    try:
        with database.open_lock_transaction() as transaction, ThreadPoolExecutor(1) as executor:

            def call_interruptibly[T](function: Callable[[], T]) -> T:
                # Python handles no signal in a thread that is blocked in libpq.
                future = executor.submit(function)
                try:
                    return future.result()
                finally:
                    transaction.cancel_until_done(future)

            def fetch_batch() -> list[Row]:
                rows: list[Row] = cursor.fetchmany(FETCH_BATCH_SIZE)
                if transaction.fetch_value("session.has_written"):
                    raise InputError(f"The query tried to write, and was rolled back. {_HINT}")
                return rows

            call_interruptibly(
                partial(transaction.execute, "session.open_read_only_cursor", query=query)
            )
            cursor = transaction.cursor("result")
            yield RowStream(cursor, partial(call_interruptibly, fetch_batch))
    except StatementError as error:
        if error.sqlstate == INVALID_CURSOR_DEFINITION:
            raise InputError(f"{error}. {_HINT}") from None
        raise InputError(f"{error}.") from None
