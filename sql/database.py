"""Connections to an external or the embedded Postgres server. Driver errors are translated here."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import TracebackType

import psycopg2
import sqlalchemy
from psycopg2.extensions import AsIs
from psycopg2.sql import SQL, Composable, Identifier
from sqlalchemy.exc import DBAPIError

from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.postgres import DRIVER_NAME, is_transient_sqlstate, parse_database_url
from nightscore.settings import Settings, create_home_directory
from nightscore.sql.embedded.server import EmbeddedServer
from nightscore.sql.migrate import migrate_schema
from nightscore.sql.transaction import Transaction

_URL_VARIABLE = "NIGHTSCORE_DATABASE_URL"
_DEFAULT_CONNECTION_PARAMETERS = {
    "application_name": "nightscore",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "60",
}
# Raised with no SQLSTATE when the connection is lost; DatabaseError during a COPY or a commit.
_DISCONNECT_ERRORS = (psycopg2.OperationalError, psycopg2.InterfaceError, psycopg2.DatabaseError)
# libpq gives no SQLSTATE for a failed connection, so only its message identifies a permanent cause.
_PERMANENT_CAUSES = ("authentication", "password", "does not exist", "pg_hba.conf", "permission")


class StatementError(NightscoreError):
    """Postgres rejected a statement with a permanent error, whose code is `sqlstate`."""

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Database:
    """A connection pool. Create one with `open_database`."""

    def __init__(self, settings: Settings, embedded: EmbeddedServer | None) -> None:
        self.settings = settings
        self.embedded = embedded
        self._engine = self._create_engine()

    @property
    def url(self) -> sqlalchemy.URL:
        """The connection URL, including the password."""
        if self.embedded:
            return self.embedded.url
        assert self.settings.database_url
        url = parse_database_url(self.settings.database_url.get_secret_value(), _URL_VARIABLE)
        if (dialect := url.get_backend_name()) not in ("postgres", "postgresql"):
            raise InputError(f"{_URL_VARIABLE} must start with postgresql://, not {dialect}://.")
        return url.set(drivername=DRIVER_NAME)

    @property
    def name(self) -> str:
        """The display name: "embedded", or the URL without its password and query string."""
        return "embedded" if self.embedded else str(self.url.set(drivername="postgresql", query={}))

    @contextmanager
    def transaction(self, *, repeatable_read: bool = False) -> Iterator[Transaction]:
        """Open a transaction that commits on exit, or rolls back on an exception.

        Args:
            repeatable_read: Whether all statements see one snapshot.

        Raises:
            TransientError: The connection or a statement failed, and a retry may succeed.
            StatementError: A statement failed permanently.
        """
        with self._connect() as connection:
            try:
                transaction = Transaction(connection)
                isolation_level = "REPEATABLE READ" if repeatable_read else "READ COMMITTED"
                transaction.execute("session.begin", isolation_level=AsIs(isolation_level))
                yield transaction
                connection.commit()
            except BaseException as error:
                # Closing the connection rolls back, and cannot fail if it is already lost.
                connection.invalidate()
                if isinstance(error, DBAPIError | psycopg2.Error):
                    raise _translate_driver_error(error) from None
                raise

    @contextmanager
    def open_lock_transaction(self) -> Iterator[Transaction]:
        """Open a transaction that only locks or reads. It never commits, so exit cannot fail."""
        with self.transaction() as transaction:
            yield transaction
            transaction.connection.invalidate()
            transaction.connection.rollback()

    def vacuum_table(self, table_name: str) -> None:
        """Vacuum a table unless it is locked."""
        self.execute_with_autocommit(
            SQL("VACUUM (SKIP_LOCKED) {}").format(Identifier("nightscore", table_name))
        )

    def execute_with_autocommit(self, statement: Composable, lock_timeout_ms: int = 0) -> None:
        """Execute a statement that cannot run in a transaction, such as VACUUM."""
        with self._connect() as connection:
            try:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                cursor = Transaction(connection).cursor()
                cursor.execute(
                    "SET statement_timeout = 0; SET lock_timeout = %s", [lock_timeout_ms]
                )
                try:
                    cursor.execute(statement)
                finally:
                    # Behind a pooler, the session outlives this connection.
                    with suppress(psycopg2.Error):
                        cursor.execute("RESET statement_timeout; RESET lock_timeout")
            except (DBAPIError, psycopg2.Error) as error:
                raise _translate_driver_error(error) from None
            finally:
                # Returning it to the pool would reset autocommit, which raises if it was lost.
                connection.invalidate()

    def close(self) -> None:
        """Close the pooled connections."""
        self._engine.dispose()

    def _create_engine(self) -> sqlalchemy.Engine:
        url = self.url
        return sqlalchemy.create_engine(
            url.set(query={**_DEFAULT_CONNECTION_PARAMETERS, **url.query}),
            pool_pre_ping=True,
            max_overflow=-1,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def _connect(self) -> sqlalchemy.Connection:
        if self.embedded:
            with suppress(DBAPIError):
                return self._engine.connect()
            # The server has crashed, or was restarted on another port.
            self.embedded.start()
            self._engine.dispose()
            self._engine = self._create_engine()
        try:
            return self._engine.connect()
        except DBAPIError as error:
            message = _get_primary_message(error.orig)
            is_permanent = any(cause in message for cause in _PERMANENT_CAUSES)
            raise (NightscoreError if is_permanent else TransientError)(
                f"Cannot connect to Postgres: {message}. Check {_URL_VARIABLE}."
            ) from None


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Connect and migrate the schema. Starts the embedded server if `database_url` is not set."""
    with ExitStack() as stack:
        embedded = None
        if settings.database_url is None:
            create_home_directory(settings)
            embedded = EmbeddedServer(settings.home)
            stack.enter_context(embedded.keep_running())
        database = Database(settings, embedded)
        stack.callback(database.close)
        with database.transaction() as transaction:
            migrate_schema(transaction)
        yield database


def database_exists(settings: Settings) -> bool:
    """Return whether `database_url` is set or an embedded database exists, without connecting."""
    return settings.database_url is not None or EmbeddedServer(settings.home).has_cluster()


def _translate_driver_error(error: Exception) -> NightscoreError:
    cause = error.orig if isinstance(error, DBAPIError) else error
    sqlstate = getattr(cause, "pgcode", None)
    message = f"Postgres: {_get_primary_message(cause)}"
    is_transient = (
        is_transient_sqlstate(sqlstate) if sqlstate else type(cause) in _DISCONNECT_ERRORS
    )
    return TransientError(message) if is_transient else StatementError(message, sqlstate)


def _get_primary_message(error: BaseException | None) -> str:
    # The DETAIL and CONTEXT lines may quote a review.
    return str(error).strip().partition("\n")[0].rstrip(".")


def _print_uncaught_error(
    error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    """Call the previous `sys.excepthook`, except for an error that psycopg2 prints itself.

    If the server ends the connection during a COPY, psycopg2 prints the server's error, whose
    CONTEXT line quotes a row, as the cause of a SystemError. It then raises another error.
    """
    if not (isinstance(error, SystemError) and isinstance(error.__cause__, psycopg2.Error)):
        _previous_excepthook(error_type, error, traceback)


_previous_excepthook, sys.excepthook = sys.excepthook, _print_uncaught_error
