"""The operations of one transaction: named queries, COPY and advisory locks."""

from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from psycopg2.extras import Json
from sqlalchemy import Connection, CursorResult

from nightscore.results.base import Result
from nightscore.sql.named_queries import get_query
from nightscore.sql.row_stream import FETCH_BATCH_SIZE, RowStream, to_arrow_table

if TYPE_CHECKING:
    import pyarrow as pa


class Lock(IntEnum):
    """Advisory locks, held until the transaction ends. Acquire them in this order."""

    MIGRATION = 1
    TRAINING = 2
    # Held by any transaction that inserts, updates or deletes reviews.
    LOADING = 3
    # Shared by scoring batches; exclusive to change stored reviews or the live model.
    SCORING = 4


class Transaction:
    """An open transaction. In its methods, `name` is a named query, such as "scoring.claim"."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def execute(self, name: str, /, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
        """Execute a query. A dict parameter is bound as JSON, and a list as an array."""
        adapted_parameters = {
            key: Json(value) if isinstance(value, dict) else value
            for key, value in parameters.items()
        }
        return self.connection.exec_driver_sql(get_query(name), adapted_parameters)

    def fetch_results[R: Result](
        self, name: str, result_type: type[R], /, **parameters: Any
    ) -> list[R]:
        """Return each row as a `result_type`, matching columns to fields by name."""
        return [result_type.model_validate(row) for row in self.fetch_rows(name, **parameters)]

    def fetch_result[R: Result](
        self, name: str, result_type: type[R], /, **parameters: Any
    ) -> R | None:
        """Return the first row as a `result_type`, or None if there is no row."""
        return next(iter(self.fetch_results(name, result_type, **parameters)), None)

    def fetch_rows(self, name: str, /, **parameters: Any) -> list[dict[str, Any]]:
        """Return each row as a dict. Use `fetch_results` for rows that leave the calling module."""
        return [dict(row) for row in self.execute(name, **parameters).mappings()]

    def fetch_row(self, name: str, /, **parameters: Any) -> dict[str, Any] | None:
        """Return the first row as a dict, or None if there is no row."""
        return next(iter(self.fetch_rows(name, **parameters)), None)

    def fetch_value(self, name: str, /, **parameters: Any) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        return self.execute(name, **parameters).scalar()

    def fetch_column(self, name: str, /, **parameters: Any) -> list[Any]:
        """Return the first column of each row."""
        return list(self.execute(name, **parameters).scalars())

    def fetch_table(self, name: str, schema: pa.Schema, /, **parameters: Any) -> pa.Table:
        """Return the rows as an Arrow table. `schema` lists the query's columns in order."""
        return to_arrow_table(self.execute(name, **parameters).all(), schema)

    @contextmanager
    def stream_rows(self, name: str, /, **parameters: Any) -> Iterator[RowStream]:
        """Open a server-side cursor on a query, so that memory use is bounded."""
        with self.cursor(f"stream_{uuid4().hex}") as cursor:
            cursor.execute(get_query(name), parameters)
            yield RowStream(cursor, lambda: cursor.fetchmany(FETCH_BATCH_SIZE))

    def stream_tables(
        self, name: str, schema: pa.Schema, batch_size: int = FETCH_BATCH_SIZE, /, **parameters: Any
    ) -> Iterator[pa.Table]:
        """Yield the rows as Arrow tables of at most `batch_size`, from a server-side cursor."""
        with self.cursor(f"stream_{uuid4().hex}") as cursor:
            cursor.execute(get_query(name), parameters)
            while rows := cursor.fetchmany(batch_size):
                yield to_arrow_table(rows, schema)

    def copy_rows(self, table_name: str, rows: pa.Table) -> None:
        """Insert `rows` into `table_name` with COPY, matching columns by name."""
        import pyarrow as pa
        from pyarrow import csv

        # Arrow quotes every string, so "" is distinct from NULL and `\.` does not end the data.
        sink = pa.BufferOutputStream()
        csv.write_csv(rows, sink, csv.WriteOptions(include_header=False))
        statement = f"COPY {table_name} ({', '.join(rows.column_names)}) FROM STDIN (FORMAT csv)"
        with self.cursor() as cursor:
            cursor.copy_expert(statement, pa.BufferReader(sink.getvalue()), size=1 << 20)

    def acquire_lock(self, lock: Lock, *, shared: bool = False) -> None:
        """Block until `lock` is acquired."""
        self.execute("session.lock_shared" if shared else "session.lock", lock=int(lock))

    def try_acquire_lock(self, lock: Lock) -> bool:
        """Acquire `lock` without blocking, and return whether it was acquired."""
        return bool(self.fetch_value("session.try_lock", lock=int(lock)))

    def cancel_until_done(self, future: Future[Any]) -> None:
        """Cancel the statements that `future` runs in this transaction, until it is done."""
        while not future.done():
            # A request that arrives before the statement has no effect.
            self.connection.connection.cancel()
            wait([future], timeout=0.1)

    def cursor(self, cursor_name: str | None = None) -> Any:
        """Return a psycopg2 cursor in this transaction. A named cursor is server-side."""
        return self.connection.connection.cursor(cursor_name)
