import json
import sqlite3
from contextlib import closing

import pytest

from helpers.support import execute_sql, fetch_column, get_nonzero_counts, write_csv
from nightscore.errors import NightscoreError
from nightscore.sources.connectors.sql_query import QuerySource
from nightscore.tasks.ingest.store.finisher import LoadFinisher


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A SQLite database with the table `feedback`, whose URL is in SHOP_URL."""
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path}/shop.db")
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
        connection.execute("CREATE TABLE feedback (id, body, updated_at)")
        yield connection


def insert_feedback(shop, *row):
    shop.execute("INSERT INTO feedback VALUES (?, ?, ?)", row)


def add_query(client, query="SELECT id, body FROM feedback"):
    client.add_source("shop", query=query, url_variable="SHOP_URL", cursor_column="id")


def test_saved_paths_are_read_by_every_run(
    database, cli, run_recurring_jobs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    cli("sources", "add", "shop", "day-*.csv", "--text", "words")
    monkeypatch.chdir("/")
    write_csv(tmp_path / "day-1.csv", "id,words,review", [("a", "Fine", "no")])
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1}
    assert execute_sql(database, "SELECT source, text FROM review_scores") == [("shop", "Fine")]
    assert json.loads(cli("sources", "list", "--json").out)[0]["options"] == {"text": "words"}
    assert "text: words" in cli("sources", "list").out
    cli("sources", "remove", "shop")
    assert run_recurring_jobs().loads == []
    assert "name='shop'" in cli("sources", "remove", "shop", status=2).err


def test_query_is_incremental_and_full_extraction_finds_late_rows(
    database, cli, shop, run_recurring_jobs
):
    query = ("--query", "SELECT * FROM feedback", "--cursor-column", "updated_at")
    cli("sources", "add", "shop", *query, "--url-variable", "UNSET_URL")
    assert "UNSET_URL" in run_recurring_jobs().loads[0].problem
    cli("sources", "add", "shop", *query, "--url-variable", "SHOP_URL")
    assert get_nonzero_counts(run_recurring_jobs()) == {}

    insert_feedback(shop, "old", "Fine", "2026-01-01 12:00:00")
    insert_feedback(shop, "new", "Good", "2026-03-01 12:00:00")
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 2}
    insert_feedback(shop, "within overlap", "Nice", "2026-03-01 11:59:00")
    insert_feedback(shop, "before overlap", "Poor", "2026-02-01 12:00:00")
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1, "unchanged": 1}
    execute_sql(database, "UPDATE saved_sources SET full_pass_at = now() - interval '8 days'")
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1, "unchanged": 3}

    shop.execute("UPDATE feedback SET body = 'Edited', updated_at = '2026-03-02 12:00:00'")
    assert get_nonzero_counts(run_recurring_jobs()) == {"updated": 4}


def test_failed_load_does_not_advance_cursor(
    database, client, shop, run_recurring_jobs, monkeypatch
):
    def raise_error(*arguments, **options):
        raise NightscoreError("injected")

    add_query(client)
    insert_feedback(shop, 1, "Fine", None)
    run_recurring_jobs()
    insert_feedback(shop, 5000, "Good", None)
    monkeypatch.setattr(LoadFinisher, "apply_changes", raise_error)
    assert run_recurring_jobs().loads[0].problem == "injected"
    assert fetch_column(database, "SELECT cursor FROM saved_sources") == ["1"]


def test_outdated_extract_does_not_overwrite_concurrent_load(
    database, client, shop, run_recurring_jobs, after_first_extract
):
    def edit_and_load():
        shop.execute("UPDATE feedback SET body = 'Third'")
        run_recurring_jobs()

    add_query(client)
    insert_feedback(shop, 1, "First", None)
    run_recurring_jobs()
    shop.execute("UPDATE feedback SET body = 'Second'")
    after_first_extract(QuerySource, edit_and_load)
    assert get_nonzero_counts(run_recurring_jobs()) == {"unchanged": 1}
    assert fetch_column(database, "SELECT text FROM review_scores") == ["Third"]


def test_source_redefined_during_extraction_keeps_empty_cursor(
    database, client, shop, run_recurring_jobs, after_first_extract
):
    add_query(client)
    insert_feedback(shop, 5000, "Fine", None)
    after_first_extract(QuerySource, lambda: add_query(client, "SELECT * FROM feedback"))
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1}
    assert fetch_column(database, "SELECT cursor FROM saved_sources") == [None]


@pytest.mark.parametrize(
    "arguments",
    [
        ("--query", "SELECT 1", "--url-variable", "postgresql://user:hunter2@localhost/shop"),
        ("--url-variable", "https://localhost/reviews.csv?hunter2"),
        ("zip://a.csv?token=hunter2::https://localhost/reviews.zip",),
        ("sftp://user:hunter2@localhost/reviews",),
        ("https://user:hunter2@[::1]/reviews.csv",),
        ("zip://[ab].csv::https://user:hunter2@localhost/reviews.zip",),
        ("http://localhost/reviews.csv?token=hunter2",),
        ("https://hunter2@localhost/reviews.csv",),
        ("ftp://user:hunter2/x@localhost/reviews.csv",),
        ("https://localhost/reviews.csv?hunter2",),
        ("https://localhost/reviews.csv#token=hunter2",),
    ],
)
def test_secret_is_not_saved(database, cli, arguments):
    assert "hunter2" not in cli("sources", "add", "shop", *arguments, status=2).err
    assert execute_sql(database, "TABLE saved_sources") == []


@pytest.mark.parametrize("url", ["https://[bad/r.csv", "https://ann:hunter2@[bad/r.csv"])
def test_malformed_url_is_an_input_error(database, cli, url):
    message = cli("sources", "add", "shop", url, status=2).err
    assert "Invalid URL 'https://[bad/r.csv'" in message
    assert execute_sql(database, "TABLE saved_sources") == []


def test_url_with_public_query_is_saved_and_read(database, client, serve_http, run_recurring_jobs):
    server = serve_http(lambda request: b"id,review\na,Fine\n")
    client.add_source("sheet", f"{server.url}/export?format=csv&gid=0")
    assert client.list_sources()[0].paths == [f"{server.url}/export?format=csv&gid=0"]
    [load] = run_recurring_jobs().loads
    assert (load.new, server.requests[0].query) == (1, {"format": "csv", "gid": "0"})


def test_secret_url_is_read_from_variable(
    database, cli, serve_http, run_recurring_jobs, monkeypatch
):
    server = serve_http(lambda request: b"id,review\na,Fine\n")
    cli("sources", "add", "shop", "--url-variable", "EXPORT_URL")
    monkeypatch.setenv("EXPORT_URL", "hunter2")
    assert run_recurring_jobs().loads[0].problem == (
        "The environment variable EXPORT_URL must be set to a URL."
    )
    monkeypatch.setenv("EXPORT_URL", f"{server.url}/a.csv?token=hunter2")
    result = run_recurring_jobs()
    assert (result.new, server.requests[0].query) == (1, {"token": "hunter2"})
    stored = execute_sql(database, "SELECT s::text, l::text FROM saved_sources s, loads l")
    assert "hunter2" not in f"{stored} {result}"


def test_secret_saved_earlier_is_used_but_not_shown(database, cli, serve_http, run_recurring_jobs):
    server = serve_http(lambda request: b"id,review\na,Fine\n")
    cli("sources", "add", "shop", f"{server.url}/a.csv")
    execute_sql(database, "UPDATE saved_sources SET paths[1] = paths[1] || '?hunter2'")
    result = run_recurring_jobs()
    assert (result.new, server.requests[0].target) == (1, "/a.csv?hunter2")
    assert "--url-variable" in result.loads[-1].notes[0]
    listed = cli("sources", "list").out + cli("sources", "list", "--json").out
    assert "a.csv?***" in listed
    assert "hunter2" not in f"{listed} {result}"
