"""URL and SQLSTATE rules shared by nightscore's own database and by SQL query sources."""

import sqlalchemy
from sqlalchemy.exc import ArgumentError

from nightscore.errors import InputError

DRIVER_NAME = "postgresql+psycopg2"
DEFAULT_PORT = 5432

# Connection exception, transaction rollback, insufficient resources, operator intervention.
_TRANSIENT_SQLSTATE_CLASSES = ("08", "40", "53", "57")


def is_transient_sqlstate(sqlstate: str | None) -> bool:
    """Return whether a statement that failed with `sqlstate` may succeed when retried."""
    return (sqlstate or "").startswith(_TRANSIENT_SQLSTATE_CLASSES)


def parse_database_url(url: str, parameter_name: str) -> sqlalchemy.URL:
    """Parse a URL of any SQLAlchemy dialect, selecting psycopg2 if a Postgres URL names no driver.

    Raises:
        InputError: `url` is malformed. The message names `parameter_name` and omits the value,
            which may contain a password.
    """
    try:
        parsed_url = sqlalchemy.make_url(url)
    except ArgumentError, ValueError:
        parsed_url = None
    # After an unescaped @, the rest of the password is parsed as the host, which messages quote.
    if parsed_url is None or "@" in (parsed_url.host or ""):
        raise InputError(
            f"{parameter_name} must have the form postgresql://user:password@host:5432/database, "
            "with any @ in the password written as %40."
        )
    if parsed_url.drivername in ("postgres", "postgresql"):
        return parsed_url.set(drivername=DRIVER_NAME)
    return parsed_url
