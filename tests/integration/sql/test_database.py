"""Connections, error translation and migrations."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psycopg2
import pyarrow as pa
import pytest

from helpers.services import find_free_port
from helpers.support import (
    CASES,
    PUBLIC_TABLES,
    build_environment,
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    run_command,
    wait_until,
)
from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.results.base import Result
from nightscore.settings import Settings
from nightscore.sql import database as database_module
from nightscore.sql.database import StatementError, open_database
from nightscore.sql.embedded.server import EmbeddedServer
from nightscore.sql.transaction import Lock


def open_url(url):
    return open_database(Settings(database_url=url))


@pytest.mark.parametrize("scheme", ["postgres", "postgresql"])
def test_schema_owner_needs_no_other_privileges(server, scheme):
    url, role = server.create_database(), f"user_{uuid4().hex}"
    server.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    type(server)(url.set(drivername="postgresql+psycopg2")).execute(
        f"CREATE SCHEMA nightscore AUTHORIZATION {role}"
    )
    role_url = url.set(drivername=scheme, username=role, password="secret").render_as_string(False)
    with open_url(role_url) as database:
        assert get_nonzero_counts(ingest_file(database, CASES / "same_words.csv")) == {"new": 3}
        assert fetch_column(database, "SELECT status FROM runs") == ["succeeded"]


def test_concurrent_commands_migrate_once(server, tmp_path):
    url = server.create_database().render_as_string(False)
    env = build_environment(tmp_path, database_url=url)
    with ThreadPoolExecutor(3) as pool:
        query = "SELECT count(*) FROM alembic_version"
        outputs = list(pool.map(lambda _: run_command(env, "sql", query).stdout, range(3)))
    assert outputs == ["count\n1\n"] * 3


def test_newer_schema_version_is_rejected(database, cli):
    execute_sql(database, "UPDATE alembic_version SET version_num = '9999'")
    assert "Upgrade nightscore" in cli("status", status=1).err


def test_every_public_table_has_a_comment(database):
    for name in [*PUBLIC_TABLES, "incoming"]:
        assert fetch_column(database, f"SELECT obj_description('{name}'::regclass)")[0], name


def test_unreachable_server_raises_transient_error():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"postgresql://ann:hunter2@127.0.0.1:{unused_socket.getsockname()[1]}/reviews"
        with (
            pytest.raises(TransientError, match="NIGHTSCORE_DATABASE_URL") as raised,
            open_url(url),
        ):
            pass
    assert "hunter2" not in str(raised.value)


def test_wrong_password_raises_permanent_error(tmp_path):
    port = find_free_port()
    embedded = EmbeddedServer(tmp_path)
    with embedded.keep_running():
        embedded.set_shared_port(port)
        try:
            url = f"postgresql://ann:hunter2@127.0.0.1:{port}/postgres"
            with pytest.raises(NightscoreError, match="password auth") as raised, open_url(url):
                pass
        finally:
            embedded.set_shared_port(None)
    assert not isinstance(raised.value, TransientError) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["hunter2", "mysql://a:hunter2@localhost/c", "postgres://a:b@hunter2@localhost/c"]
)
def test_invalid_url_error_omits_the_password(url):
    with pytest.raises(InputError, match="NIGHTSCORE_DATABASE_URL must") as raised, open_url(url):
        pass
    assert "hunter2" not in str(raised.value)


def test_threads_migrate_separate_databases_concurrently(server):
    def count_reviews(url):
        with open_url(url) as database:
            return fetch_column(database, "SELECT count(*) FROM review_scores")

    urls = [server.create_database().render_as_string(False) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count_reviews, urls)) == [[0]] * 3


@pytest.mark.parametrize("sqlstate", ["08006", "40P01", "53100", "53300", "57014", "57P01"])
def test_transient_sqlstate_raises_transient_error(database, sqlstate):
    with pytest.raises(TransientError):
        execute_sql(database, f"DO $$ BEGIN RAISE SQLSTATE '{sqlstate}'; END $$")


def test_permanent_error_has_sqlstate_and_omits_row_values(database):
    execute_sql(database, "CREATE TABLE texts (text text UNIQUE)")
    with pytest.raises(StatementError) as raised:
        execute_sql(database, "INSERT INTO texts VALUES ('private'), ('private')")
    assert raised.value.sqlstate == "23505"
    assert "private" not in str(raised.value)


def test_fetch_result_maps_columns_to_fields(database):
    class Role(Result):
        comment: str | None

    [user] = fetch_column(database, "SELECT current_user")
    with database.transaction() as transaction:
        assert transaction.fetch_result("sharing.get_role", Role, user=user) == Role(comment=None)
        assert transaction.fetch_result("sharing.get_role", Role, user="no_such_role") is None


@pytest.mark.parametrize("setting", ["statement_timeout", "lock_timeout"])
def test_lock_wait_outlasts_the_timeout_of_the_role(server, database, setting):
    server.execute(f"ALTER DATABASE {database.url.database} SET {setting} = '200ms'")
    database.close()

    def acquire_lock():
        with database.transaction() as transaction:
            transaction.acquire_lock(Lock.LOADING)

    query = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
               AND wait_event = 'advisory' AND query_start < clock_timestamp() - interval '0.4 s'"""
    with ThreadPoolExecutor(1) as executor, database.transaction() as transaction:
        transaction.acquire_lock(Lock.LOADING)
        future = executor.submit(acquire_lock)
        wait_until(lambda: future.done() or execute_sql(database, query) == [(1,)])
    future.result()


def test_connection_lost_during_copy_prints_no_row(database, monkeypatch):
    printed_errors = []
    monkeypatch.setattr(sys, "excepthook", database_module._print_uncaught_error)
    monkeypatch.setattr(
        database_module, "_previous_excepthook", lambda *e: printed_errors.append(e)
    )
    check = "pg_terminate_backend(pg_backend_pid()) AND pg_sleep(60) IS NULL"
    with pytest.raises(TransientError) as error, database.transaction() as transaction:
        transaction.cursor().execute(f"CREATE TEMP TABLE texts (text text CHECK ({check}))")
        transaction.copy_rows("texts", pa.table({"text": ["private words"]}))
    assert "private" not in str(error.value) and not printed_errors


def test_connection_lost_after_an_autocommit_statement_is_no_error(database, monkeypatch):
    executed_statements = []

    class DisconnectingCursor(psycopg2.extensions.cursor):
        def execute(self, statement, parameters=None):
            super().execute(statement, parameters)
            if isinstance(statement, str) and statement.startswith("RESET"):
                executed_statements.append(statement)
                pid = self.connection.get_backend_pid()
                execute_sql(database, f"SELECT pg_terminate_backend({pid}, 10000)")

    def open_cursor(transaction):
        return transaction.connection.connection.cursor(cursor_factory=DisconnectingCursor)

    # psycopg2 resets the isolation level on the server only from a connection's second use.
    database.vacuum_table("pending")
    with monkeypatch.context() as patch:
        patch.setattr("nightscore.sql.transaction.Transaction.cursor", open_cursor)
        database.vacuum_table("pending")
    assert executed_statements
    assert execute_sql(database, "SELECT 1") == [(1,)]
