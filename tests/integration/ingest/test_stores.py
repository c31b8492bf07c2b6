import json
from datetime import UTC, datetime, timedelta

import pytest

from helpers.fake_stores import (
    FIRST_TIME,
    FakeAppStoreConnect,
    FakeAppStoreFeed,
    FakeGooglePlay,
    FakeSteam,
)
from helpers.http_server import Response
from helpers.support import execute_sql, fetch_column, get_nonzero_counts, write_csv
from nightscore.sources.connectors.stores import source

ALL_STORES = [FakeAppStoreFeed, FakeAppStoreConnect, FakeGooglePlay, FakeSteam]
ADVISORY_LOCKS = """
SELECT objid FROM pg_locks JOIN pg_database d ON d.oid = database
WHERE locktype = 'advisory' AND datname = current_database()
"""


@pytest.fixture
def add_store(cli, serve_http, monkeypatch):
    """Return a function that starts a fake store with some reviews and saves it as a source."""

    def start_store(store_class, review_count, *arguments):
        store = store_class(serve_http)
        store.add_reviews(review_count)
        monkeypatch.setenv("STORE_KEY", store.get_key())
        cli("sources", "add", "app", *store.arguments, "--base-url", store.server.url, *arguments)
        return store

    return start_store


def list_notes(result):
    return " ".join(note for load in result.loads for note in load.notes)


def list_problems(result):
    return [load.problem for load in result.loads if load.problem]


def move_state_back(database, days):
    """Change the saved state as if the last run had been `days` ago."""
    [state] = fetch_column(database, "SELECT state FROM saved_sources")
    time = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    for stream in state["streams"].values():
        stream.update(read_at=time, full_scan_at=time)
    execute_sql(database, f"UPDATE saved_sources SET state = '{json.dumps(state)}'")


@pytest.mark.parametrize(
    ("store_class", "expected"),
    [
        (FakeAppStoreFeed, ("Title", 5, "FR", "4.2", None, None)),
        (FakeAppStoreConnect, ("Title", 5, "DE", None, None, None)),
        (FakeGooglePlay, ("Title", 5, None, "4.2", "he", {"device": "pixel"})),
        (FakeSteam, (None, None, None, None, "zh", {"steam_purchase": True})),
    ],
)
def test_empty_store_and_then_one_review(
    database, add_store, run_recurring_jobs, store_class, expected
):
    store = add_store(store_class, 0)
    result = run_recurring_jobs()
    assert (result.read, list_problems(result)) == (0, [])
    assert "lists no reviews" in list_notes(result)
    store.failures[len(store.requests)] = Response(200, b"")
    assert run_recurring_jobs().loads == []

    store.add_reviews(1)
    store.reviews[0].text = "Très\0 bien \ud83d"
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1}
    assert execute_sql(
        database, "SELECT source, external_id, text, reviewed_at, label FROM review_scores"
    ) == [("app", "0", "Très bien \ufffd", FIRST_TIME, "positive")]
    columns = "author, title, rating, country, app_version, language, metadata"
    assert execute_sql(database, f"SELECT {columns} FROM reviews") == [("Ann", *expected)]


@pytest.mark.parametrize("store_class", ALL_STORES)
def test_store_is_paged_to_the_end_and_then_incrementally(
    database, add_store, run_recurring_jobs, backoff_delays, store_class
):
    count = 2 * store_class.page_size + 1
    store = add_store(store_class, count)
    store.failures = {1: Response(429, headers={"Retry-After": "9"}), 2: Response(502)}
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": count}
    assert backoff_delays == [9, 2]

    store.add_reviews(2)
    edited = store.reviews[-5]
    edited.text, edited.author, edited.rating = "Now it crashes", "Renamed", 1
    edited.updated_at = store.reviews[-1].updated_at + timedelta(hours=1)
    store.requests.clear()
    result = run_recurring_jobs()
    assert (result.new, result.updated, result.rejected, len(store.requests)) == (2, 1, 0, 1)
    assert execute_sql(
        database, f"SELECT text, label FROM review_scores WHERE external_id = '{edited.id}'"
    ) == [("Now it crashes", "negative")]
    assert run_recurring_jobs().loads == []
    assert fetch_column(database, "SELECT count(*) FROM review_versions") == [count + 3]


@pytest.mark.parametrize("store_class", ALL_STORES)
def test_late_failure_keeps_earlier_pages_and_is_resumed(
    database, add_store, run_recurring_jobs, store_class
):
    size = store_class.page_size
    store = add_store(store_class, 3 * size)
    store.failures = dict.fromkeys(range(2, 7), Response(500))
    result = run_recurring_jobs()
    assert result.new == 2 * size
    assert list_problems(result) == ["The server returned HTTP 500. All 5 attempts failed."]

    store.add_reviews(1)
    result = run_recurring_jobs()
    assert (result.new, list_problems(result)) == (size + 1, [])
    # The newest page is read again, but not the second.
    assert result.unchanged <= size


def test_long_history_is_stored_in_segments_and_over_several_runs(
    database, add_store, run_recurring_jobs, monkeypatch
):
    add_store(FakeSteam, 450)
    with monkeypatch.context() as patch:
        patch.setattr(source, "MAX_READ_DURATION", timedelta(0))
        result = run_recurring_jobs()
    assert result.new == 100
    assert "next run continues" in list_notes(result)
    monkeypatch.setattr(source, "SEGMENT_ROW_COUNT", 200)
    assert [load.new for load in run_recurring_jobs().loads] == [100, 200, 50]
    assert fetch_column(database, "SELECT DISTINCT language FROM reviews ORDER BY 1") == [
        "de",
        "zh",
    ]


def test_expired_cursor_restarts_its_scan(add_store, run_recurring_jobs):
    store = add_store(FakeGooglePlay, 250)
    store.failures = {1: Response(403), 3: Response(400)}
    assert run_recurring_jobs().new == 100
    result = run_recurring_jobs()
    assert (result.new, list_problems(result)) == (150, [])


def test_repeated_cursor_ends_the_scan(add_store, run_recurring_jobs):
    store = add_store(FakeSteam, 3)
    store.server.respond = lambda request: store.list_reviews(store.server.requests[0])
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 3}
    assert len(store.server.requests) == 2


def test_weekly_full_scan_finds_edit_without_new_date(database, add_store, run_recurring_jobs):
    store = add_store(FakeAppStoreConnect, 201)
    run_recurring_jobs()
    for text in ("Edited", "Review 0"):
        store.reviews[0].text = text
        assert run_recurring_jobs().updated == 0
        move_state_back(database, days=8)
        assert run_recurring_jobs().updated == 1
        statement = "SELECT text FROM review_scores WHERE external_id = '0'"
        assert fetch_column(database, statement) == [text]


def test_feed_reports_gap_after_more_than_500_reviews(add_store, run_recurring_jobs):
    store = add_store(FakeAppStoreFeed, 10)
    assert list_notes(run_recurring_jobs()) == ""
    store.add_reviews(499)
    assert list_notes(run_recurring_jobs()) == ""
    store.add_reviews(540)
    result = run_recurring_jobs()
    assert result.new == 500
    assert "reviews in fr from 2026-05-08 to 2026-05-18 may be missing" in list_notes(result)
    assert "--app-store-connect" in list_notes(result)
    assert result.loads[0].gaps == [list_notes(result)]
    assert list_notes(run_recurring_jobs()) == ""


def test_google_play_reports_gap_after_a_week_without_success(
    database, add_store, run_recurring_jobs
):
    store = add_store(FakeGooglePlay, 1)
    first_result = run_recurring_jobs()
    assert "Any reviews before" in list_notes(first_result)
    assert first_result.loads[0].gaps == []
    move_state_back(database, days=6)
    assert list_notes(run_recurring_jobs()) == ""
    move_state_back(database, days=9)
    store.failures[len(store.requests)] = Response(403)
    assert "service account" in list_problems(run_recurring_jobs())[0]
    notes = list_notes(run_recurring_jobs())
    assert f"gap: reviews from {datetime.now(UTC) - timedelta(days=9):%Y-%m-%d}" in notes
    assert "Play Console" in notes
    assert list_notes(run_recurring_jobs()) == ""


def test_failing_country_stops_no_other_stream_or_source(
    database, client, add_store, run_recurring_jobs, tmp_path
):
    store = add_store(FakeAppStoreFeed, 1, "--countries", "us,gb, fr")
    client.add_source("shop", write_csv(tmp_path / "a.csv", "id,review", [("a", "Fine")]))
    held_locks = []

    def respond(request):
        held_locks.extend(execute_sql(database, ADVISORY_LOCKS))
        return store.respond(request) if request.path.startswith("/fr/") else Response(503)

    store.server.respond = respond
    result = run_recurring_jobs()
    assert [(load.name, load.new, bool(load.problem)) for load in result.loads] == [
        ("App Store 42", 1, False),
        ("App Store 42 us", 0, True),
        ("App Store 42 gb", 0, True),
        (str(tmp_path / "a.csv"), 1, False),
    ]
    assert held_locks == []
    assert [request.path[1:3] for request in store.server.requests] == [
        *["us"] * 5,
        "gb",
        "fr",
        "fr",
    ]


def test_constant_names_the_product(database, add_store, run_recurring_jobs):
    add_store(FakeSteam, 1, "--constant", "product=Portal")
    run_recurring_jobs()
    assert fetch_column(database, "SELECT product FROM review_scores") == ["Portal"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [(b"<html>", "not valid JSON"), (b"[1]", "documented form"), ({"success": 2}, "app's id")],
)
def test_unexpected_response_is_a_problem(add_store, run_recurring_jobs, body, expected):
    add_store(FakeSteam, 1).failures[0] = Response(200, body)
    assert expected in list_problems(run_recurring_jobs())[0]
    assert run_recurring_jobs().new == 1


def test_invalid_entry_is_rejected_alone_and_can_be_erased(
    database, cli, add_store, run_recurring_jobs
):
    store = add_store(FakeAppStoreFeed, 3)
    store.reviews[1].rating, store.reviews[1].author = "many", "Bob"
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 2, "rejected": 1}
    cli("erase", "--author", "Bob")
    store.add_reviews(1)
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1, "unchanged": 3}
    assert execute_sql(database, "TABLE rejected_rows") == []


def test_concurrent_run_stores_nothing_twice(
    database, add_store, run_recurring_jobs, after_first_extract
):
    store = add_store(FakeAppStoreConnect, 1)

    def edit_and_load():
        store.reviews[0].text = "Edited"
        run_recurring_jobs()

    after_first_extract(source.StoreSource, edit_and_load)
    run_recurring_jobs()
    assert fetch_column(database, "SELECT text FROM review_versions") == ["Edited"]


def test_source_removed_during_import_ends_it(client, add_store, run_recurring_jobs, monkeypatch):
    store = add_store(FakeSteam, 450)
    monkeypatch.setattr(source, "SEGMENT_ROW_COUNT", 100)

    def respond(request):
        if len(store.requests) == 1:
            client.remove_source("app")
        return store.respond(request)

    store.server.respond = respond
    assert run_recurring_jobs().new == 100


def test_token_goes_only_to_configured_host(add_store, serve_http, run_recurring_jobs):
    other_server = serve_http(lambda request: {})
    store = add_store(FakeAppStoreConnect, 201)
    store.link_base_url = other_server.url
    assert run_recurring_jobs().new == 201
    assert store.claims["iss"] == "team-1"
    store.failures[2] = Response(307, headers={"Location": other_server.url})
    assert "HTTP 307" in list_problems(run_recurring_jobs())[0]
    assert other_server.requests == []


def test_individual_key_is_read_from_file_and_not_stored(
    database, cli, add_store, run_recurring_jobs, tmp_path, monkeypatch
):
    store = add_store(FakeAppStoreConnect, 1, "--issuer-id", "")
    (tmp_path / "key.p8").write_text(store.get_key())
    monkeypatch.setenv("STORE_KEY", str(tmp_path / "key.p8"))
    assert run_recurring_jobs().new == 1
    assert (store.claims["sub"], "iss" in store.claims) == ("user", False)
    [listed] = json.loads(cli("sources", "list", "--json").out)
    assert (listed["kind"], listed["config"]["key_variable"]) == ("app_store_connect", "STORE_KEY")
    [row] = fetch_column(database, "SELECT saved_sources::text FROM saved_sources")
    assert "key.p8" not in row
    assert "PRIVATE" not in row


@pytest.mark.parametrize(("lifetime_seconds", "expected_count"), [(3599, 1), (30, 3)])
def test_access_token_is_renewed_when_it_expires(
    add_store, run_recurring_jobs, lifetime_seconds, expected_count
):
    store = add_store(FakeGooglePlay, 250)
    store.token_lifetime_seconds = lifetime_seconds
    assert run_recurring_jobs().new == 250
    assert [request.path for request in store.server.requests].count("/token") == expected_count


@pytest.mark.parametrize("store_class", [FakeAppStoreConnect, FakeGooglePlay])
def test_unusable_key_is_reported_without_its_value(
    add_store, run_recurring_jobs, monkeypatch, store_class
):
    store = add_store(store_class, 1)
    revoked_key = FakeGooglePlay.get_key(store).replace("reader@", "hunter2@")
    for key in ("", "hunter2", "hunter2" * 999, "-----hunter2", '{"a": "hunter2"}', revoked_key):
        monkeypatch.setenv("STORE_KEY", key)
        [problem] = list_problems(run_recurring_jobs())
        assert "STORE_KEY" in problem
        assert "hunter2" not in problem
    assert store.requests == []


def test_invalid_definition_is_refused(database, cli):
    for arguments, expected in [
        ("", "Received none"),
        ("a.csv --steam 1", "paths and --steam"),
        ("a.csv --countries us", "--countries applies only to a store"),
        ("--steam portal", "such as 620"),
        ("--steam 1 --countries us", "--countries does not apply to --steam"),
        ("--steam 1 --text body", "--text does not apply"),
        ("--steam 1 --constant id=1", "--constant id does not apply"),
        ("--steam 1 --base-url http://hunter2@127.0.0.1", "no credentials"),
        ("--app-store 1 --countries us,uk", "Received 'uk'"),
        ("--google-play a.b", "requires --key-variable"),
        ("--google-play a.b --key-variable /hunter2.json", "name of an environment variable"),
        ("--app-store-connect 1 --key-variable KEY", "requires --key-id"),
    ]:
        message = cli("sources", "add", "app", *arguments.split(), status=2).err
        assert expected in message
        assert "hunter2" not in message
    assert execute_sql(database, "TABLE saved_sources") == []
