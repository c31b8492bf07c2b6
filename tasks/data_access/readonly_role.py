"""Manages a role for BI tools that can read only the public tables."""

import re
import secrets

from psycopg2.extensions import encrypt_password
from psycopg2.sql import SQL, Identifier, Literal
from sqlalchemy import URL

from nightscore.errors import InputError
from nightscore.postgres import DEFAULT_PORT
from nightscore.results.data_access import ReadOnlyLogin
from nightscore.sql.database import Database
from nightscore.sql.embedded.configuration import LOOPBACK_ADDRESS
from nightscore.sql.named_queries import get_query
from nightscore.sql.transaction import Transaction

# Stored on the role, to identify it as managed by nightscore.
_ROLE_COMMENT = "Read-only login made by nightscore"
_ROLE_NAME_PATTERN = re.compile(r"[a-z_][a-z0-9_]{0,62}")
_DEFAULT_SHARED_PORT = 5433


def create_readonly_login(
    database: Database, user: str, port: int | None, new_password: bool
) -> ReadOnlyLogin:
    """Create or enable the role `user`, and open `port` if the server is embedded.

    A password is generated for a new role, or if `new_password` is true.
    """
    embedded = database.embedded
    if port and not embedded:
        raise InputError(
            f"--port {port} applies only to the embedded server, but NIGHTSCORE_DATABASE_URL is "
            "set. Omit --port."
        )
    with database.transaction() as transaction:
        role_exists = _has_managed_role(transaction, user)
    # Before the password changes: if the port is in use, a new password would never be returned.
    if embedded:
        embedded.set_shared_port(port or embedded.shared_port or _DEFAULT_SHARED_PORT)
    password = secrets.token_urlsafe(24) if new_password or not role_exists else None
    with database.transaction() as transaction:
        if not role_exists:
            _execute_role_statement(transaction, "sharing.create_role", user, comment=_ROLE_COMMENT)
        if password:
            _set_password(transaction, user, password)
        _execute_role_statement(transaction, "sharing.enable_login", user)
        transaction.execute("sharing.grant_privileges")
        creatable_objects = transaction.fetch_column("sharing.list_write_privileges", user=user)
    url = database.url
    return ReadOnlyLogin(
        host=LOOPBACK_ADDRESS if embedded else url.host or _get_url_parameter(url, "host"),
        port=int(_get_url_parameter(url, "port") or url.port or DEFAULT_PORT),
        database=url.database,
        user=user,
        password=password,
        can_create=creatable_objects,
    )


def disable_readonly_login(database: Database, user: str) -> None:
    """Disable the role `user`, and close the port if the server is embedded."""
    with database.transaction() as transaction:
        if _has_managed_role(transaction, user):
            _execute_role_statement(transaction, "sharing.disable_login", user)
    if database.embedded:
        database.embedded.set_shared_port(None)


def _has_managed_role(transaction: Transaction, user: str) -> bool:
    """Return whether the role `user` exists. Raises if nightscore did not create it."""
    if not _ROLE_NAME_PATTERN.fullmatch(user):
        raise InputError(
            "--user must be at most 63 lower-case letters, digits and underscores, and not start "
            f"with a digit. Received {user!r}."
        )
    role = transaction.fetch_row("sharing.get_role", user=user)
    if role and role["comment"] != _ROLE_COMMENT:
        raise InputError(f"The role {user!r} was not created by nightscore. Pass another --user.")
    return role is not None


def _set_password(transaction: Transaction, user: str, password: str) -> None:
    # Hashed on the client, so that the password cannot appear in a server log.
    connection = transaction.cursor().connection
    password_hash = encrypt_password(password, user, connection, "scram-sha-256")
    _execute_role_statement(transaction, "sharing.set_password", user, password_hash=password_hash)


def _execute_role_statement(
    transaction: Transaction, query_name: str, user: str, **values: str
) -> None:
    """Execute a named query with quoted values, since role statements take no parameters."""
    literals = {name: Literal(value) for name, value in values.items()}
    with transaction.cursor() as cursor:
        cursor.execute(SQL(get_query(query_name)).format(user=Identifier(user), **literals))


def _get_url_parameter(url: URL, name: str) -> str | None:
    return next(iter(url.normalized_query.get(name, ())), None)
