"""The read-only role for BI tools."""

import json
import re
from contextlib import closing
from uuid import uuid4

import psycopg2
import pytest

from helpers.services import find_free_port
from helpers.support import (
    EXAMPLE,
    PUBLIC_TABLES,
    ROOT,
    build_environment,
    execute_sql,
    fetch_column,
    ingest_file,
    run_command,
    run_json_command,
    score_reviews,
)


def query_as_user(login, statement):
    names = ("host", "port", "database", "user", "password")
    with closing(psycopg2.connect(**{name: login[name] for name in names})) as connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return cursor.fetchall()


def test_login_can_read_only_the_public_tables(database, cli, model):
    ingest_file(database, EXAMPLE, "example")
    score_reviews(database, model)
    user = f"reader_{uuid4().hex}"
    login = json.loads(cli("share", "--user", user, "--json").out)
    privileges_query = f"""SELECT relname, privilege FROM pg_class,
        unnest('{{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}}'::text[]) AS privilege
        WHERE relnamespace = 'nightscore'::regnamespace AND relkind IN ('r', 'v')
        AND has_table_privilege('{user}', oid, privilege)"""
    assert set(execute_sql(database, privileges_query)) == {
        (name, "SELECT") for name in PUBLIC_TABLES
    }
    for name in PUBLIC_TABLES:
        assert query_as_user(login, f"SELECT count(*) FROM (TABLE {name}) AS all_rows")

    examples = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/tables.md").read_text(), re.DOTALL)
    assert len(examples) >= 4
    execute_sql(database, "UPDATE reviews SET day = day + (current_date - '2026-12-27')")
    for example in examples:
        assert query_as_user(login, example), example

    cli("share", "--user", user, "--stop")
    with pytest.raises(psycopg2.OperationalError):
        query_as_user(login, "SELECT 1")
    [owner] = fetch_column(database, "SELECT current_user")
    assert "not created by nightscore" in cli("share", "--user", owner, status=2).err


def test_shared_embedded_server_requires_password_and_runs_until_stopped(tmp_path):
    env = build_environment(tmp_path / "home")
    login = run_json_command(env, "share", "--port", find_free_port())
    try:
        assert login["host"] == "127.0.0.1"
        assert run_json_command(env, "share") == login | {"password": None}
        assert query_as_user(login, "SELECT count(*) FROM review_scores") == [(0,)]
        for invalid_credentials in ({"password": "wrong"}, {"user": "nightscore"}):
            with pytest.raises(psycopg2.OperationalError, match=r"authentication|rejects"):
                query_as_user(login | invalid_credentials, "SELECT 1")
    finally:
        run_command(env, "share", "--stop")
    with pytest.raises(psycopg2.OperationalError, match="refused"):
        query_as_user(login, "SELECT 1")


def test_login_cannot_create_objects(database, client):
    login = client.share(user=f"reader_{uuid4().hex}").model_dump()
    assert login["can_create"] == []
    for statement in ("SELECT lo_create(0)", "CREATE TEMP TABLE a ()", "CREATE TABLE public.a ()"):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            query_as_user(login, f"SET TRANSACTION READ WRITE; {statement}")


def test_privileges_of_public_are_kept_in_a_database_with_other_tables(database, client):
    execute_sql(database, "CREATE TABLE public.orders ()")
    assert "large objects" in client.share(user=f"reader_{uuid4().hex}").can_create
