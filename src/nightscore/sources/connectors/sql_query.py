"""Reviews from a query on another database, in full or incrementally from a cursor."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from nightscore.errors import InputError, TransientError
from nightscore.postgres import is_transient_sqlstate, parse_database_url
from nightscore.redaction import mask_url_secrets
from nightscore.sources.base import Extract, SourceState
from nightscore.sources.batching import batch_rows
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.inference.layout import LayoutLookup
from nightscore.sources.options import ReadOptions
from nightscore.sources.raw_table import Cells, RawTable, cast_to_text, deduplicate_names
from nightscore.sources.reader import ReviewReader

# A row can be committed after later rows were read, so an extraction starts before the cursor.
_OVERLAP_DURATION = timedelta(days=1)
_OVERLAP_ID_COUNT = 1_000

_FETCH_ROW_COUNT = 2_000
_CONNECT_TIMEOUT_SECONDS = 20
_MAX_DRIVER_MESSAGE_LENGTH = 300
_INTEGER = re.compile(r"-?\d+")
# Seconds, milliseconds, microseconds and nanoseconds.
_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)
# The years 2001 to 2096.
_EPOCH_SECONDS_RANGE = range(10**9, 4 * 10**9)


@dataclass(frozen=True)
class QuerySource:
    """A read-only query. Its state is `cursor`, the highest value read from `cursor_column`."""

    name: str
    query: str
    url_variable: str
    cursor_column: str | None
    options: ReadOptions
    digest = None

    def extract(self, state: SourceState, layout_lookup: LayoutLookup) -> Extract | None:
        """Run the query and spool its rows, from shortly before the cursor if there is one."""
        with translate_read_errors(self.name), _connect(self.url_variable) as connection:
            statement, cursor_column = self._build_statement(connection, state)
            result = connection.execution_options(yield_per=_FETCH_ROW_COUNT).execute(statement)
            names = deduplicate_names(list(result.keys()))
            tracker = _CursorTracker(cursor_column)
            table = RawTable("query", batch_rows(names, tracker.track_rows(result)))
            reader = ReviewReader(table, self.options, layout_lookup)
        batches = reader.iter_chunks()
        if (first_batch := next(batches, None)) is None:
            return None
        return Extract(
            chain([first_batch], batches),
            reader.layout,
            reader.notes,
            next_state={"cursor": cast_to_text(tracker.max_value)},
            has_stable_ids=True,
        )

    def _build_statement(
        self, connection: sa.Connection, state: SourceState
    ) -> tuple[sa.Executable, str | None]:
        """Return the statement to run, and the cursor column as the database spells it."""
        # A colon in the user's SQL is not a bind parameter, and the last line may be a comment.
        query = sa.text(self.query.strip().rstrip("; \n").replace(":", r"\:") + "\n").columns()
        if not self.cursor_column:
            return query, None
        all_rows = sa.select(sa.text("*")).select_from(query.subquery("reviews"))
        names = list(connection.execute(all_rows.where(sa.false())).keys())
        cursor_column = _find_cursor_column(self.cursor_column, names)
        if not (cursor := state.get("cursor")):
            return query, cursor_column
        lower_bound = _parse_cursor(rewind_cursor(str(cursor)), connection.dialect.name)
        column: sa.ColumnClause[Any] = sa.column(sa.quoted_name(cursor_column, True))
        return all_rows.where(column >= lower_bound), cursor_column


def rewind_cursor(cursor: str) -> str:
    """Return the start of the next extraction: one day, or 1,000 ids, before `cursor`."""
    if _INTEGER.fullmatch(cursor):
        number = int(cursor)
        for ticks_per_second in _TICKS_PER_SECOND:
            if number // ticks_per_second in _EPOCH_SECONDS_RANGE:
                return str(number - int(_OVERLAP_DURATION.total_seconds()) * ticks_per_second)
        return str(number - _OVERLAP_ID_COUNT)
    start = datetime.fromisoformat(cursor) - _OVERLAP_DURATION
    # SQLite compares timestamps as text, so the separator and the precision must be kept.
    return start.isoformat(cursor[10]) if len(cursor) > 10 else start.date().isoformat()


def _parse_cursor(cursor: str, dialect: str) -> int | str | datetime:
    if _INTEGER.fullmatch(cursor):
        return int(cursor)
    return cursor if dialect == "sqlite" else datetime.fromisoformat(cursor)


def _find_cursor_column(name: str, names: Sequence[str]) -> str:
    if name in names:
        return name
    for candidate in names:
        if candidate.casefold() == name.casefold():
            return candidate
    raise InputError(f"The result has no cursor column {name!r}. Its columns: {', '.join(names)}.")


class _CursorTracker:
    """Records the maximum of a result's cursor column while the rows are read."""

    def __init__(self, column: str | None) -> None:
        self._column = column
        self.max_value: Any = None

    def track_rows(self, result: sa.Result[Any]) -> Iterator[tuple[int, Cells]]:
        """Yield each row's number, from 1, and its cells as text."""
        index = list(result.keys()).index(self._column) if self._column else None
        for row_number, row in enumerate(result, 1):
            if index is not None and row[index] not in (None, ""):
                self._update_maximum(row[index])
            yield row_number, [cast_to_text(value) for value in row]

    def _update_maximum(self, value: Any) -> None:
        if isinstance(value, float | Decimal):
            value = int(value)
        has_mixed_types = self.max_value is not None and type(value) is not type(self.max_value)
        if has_mixed_types or not (isinstance(value, int | date) or _is_iso_timestamp(value)):
            # The value is not quoted, because the column could hold review text.
            raise InputError(
                f"The cursor column {self._column!r} must hold only timestamps or only integers. "
                f"Received a value of type {type(value).__name__}."
            )
        if self.max_value is None or value > self.max_value:
            self.max_value = value


def _is_iso_timestamp(value: object) -> bool:
    # The hyphen excludes numbers stored as text, whose lexicographic order would skip rows.
    if not isinstance(value, str) or value[4:5] != "-":
        return False
    try:
        datetime.fromisoformat(value)
    except ValueError:
        return False
    return True


@contextmanager
def _connect(url_variable: str) -> Iterator[sa.Connection]:
    """Open a connection that never commits, and translate the driver's errors."""
    engine = _create_engine(url_variable)
    try:
        connection = engine.connect()
    except exc.DBAPIError as error:
        message = _format_driver_error(error, engine.url)
        raise TransientError(f"Cannot connect to {url_variable}: {message}") from None
    try:
        with connection:
            if engine.name == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            elif engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
            yield connection
    except exc.DBAPIError as error:
        sqlstate = getattr(error.orig, "pgcode", None) or ""
        message = _format_driver_error(error, engine.url)
        if error.connection_invalidated or is_transient_sqlstate(sqlstate) or "locked" in message:
            raise TransientError(f"The query was interrupted: {message}") from None
        # Class 22, data exception, quotes the offending value, which could be review text.
        raise InputError(type(error.orig).__name__ if sqlstate[:2] == "22" else message) from None
    except exc.ResourceClosedError:
        raise InputError("The query returns no result set. Use a SELECT statement.") from None


def _create_engine(url_variable: str) -> sa.Engine:
    if not (url_text := os.environ.get(url_variable)):
        raise InputError(
            f"The environment variable {url_variable} is not set. Set it to the database URL."
        )
    url = parse_database_url(url_text, url_variable)
    if url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_TIMEOUT_SECONDS)})
    # SQLite would create a missing file, and then report a missing table.
    is_sqlite_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if is_sqlite_file and not Path(url.database or "").is_file():
        raise InputError(f"There is no SQLite database at {url.database!r}. Check {url_variable}.")
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except ImportError as error:
        raise InputError(
            f"The URL in {url_variable} requires the driver {error.name!r}. Install it."
        ) from None
    except exc.ArgumentError, ValueError:
        raise InputError(
            f"SQLAlchemy does not support the {url.drivername!r} URL in {url_variable}. "
            "Use a URL such as postgresql://user@host/database."
        ) from None


def _format_driver_error(error: exc.DBAPIError, url: sa.URL) -> str:
    """Return the first line of the driver's message, without the secrets in `url`."""
    first_line = str(error.orig).strip().partition("\n")[0]
    message = mask_url_secrets(first_line, url.password, url.normalized_query)
    return message[:_MAX_DRIVER_MESSAGE_LENGTH]
