"""No byte of an erased review remains in the home of the embedded server."""

import json
import os

import pytest

from helpers.support import (
    build_environment,
    execute_sql,
    fetch_column,
    ingest_file,
    run_command,
    run_json_command,
    score_reviews,
)
from nightscore import Client, Settings
from nightscore.errors import InputError
from nightscore.tasks.maintenance import rewrite

MARKER = "zqxjk"
REVIEW = {
    "id": f"{MARKER}-id",
    "author": f"{MARKER}-author",
    "title": f"{MARKER} title",
    "text": f"The app crashes at every login {MARKER} and support never answers, très mauvais.",
    "product": f"{MARKER}-product",
    "country": "FR",
    "app_version": f"1.{MARKER}",
    "device": f"{MARKER}-device",
    "rating": 1,
}


def find_marker(home):
    paths = (path for path in home.rglob("*") if path.is_file())
    return [str(path.relative_to(home)) for path in paths if MARKER.encode() in path.read_bytes()]


def write_reviews(path):
    others = [
        {name: f"{name} {index}" for name in REVIEW} | {"rating": 5, "text": f"Lovely, {index}"}
        for index in range(8)
    ]
    malformed_line = json.dumps(REVIEW | {"id": "other", "author": "other"})[:-1]
    path.write_text("\n".join([*map(json.dumps, [*others, REVIEW]), malformed_line]))
    return path


@pytest.fixture
def client(tmp_path):
    with Client(Settings(home=tmp_path / "home")) as client:
        ingest_file(client.database, write_reviews(tmp_path / "a.jsonl"))
        yield client


def test_no_byte_remains_while_the_server_runs(client, model, tmp_path):
    database, home = client.database, client.settings.home
    score_reviews(database, model)
    [review_id] = fetch_column(database, f"SELECT id FROM reviews WHERE author ~ '{MARKER}'")
    client.correct_label(review_id, "positive")
    execute_sql(database, f"INSERT INTO incoming (author, text) VALUES ('{MARKER}-author', 'a')")
    # As an earlier release left them: statistics of the text, recycled WAL and a logged error.
    execute_sql(database, "ALTER TABLE incoming ALTER author SET STATISTICS -1; ANALYZE")
    server = database.embedded
    wal_directory = server.data_directory / "pg_wal"
    last_segment = max(path.name for path in wal_directory.iterdir() if path.is_file())
    recycled_path = wal_directory / f"{int(last_segment, 16) + 1:024X}"
    recycled_path.write_bytes(MARKER.encode().rjust(16 << 20, b"\0"))
    owner = wal_directory.stat()
    os.chown(recycled_path, owner.st_uid, owner.st_gid)
    server.log_path.write_text(f"ERROR: {MARKER}")
    # As a crash leaves it: the file of a table whose creation was never committed.
    [table_path] = fetch_column(database, "SELECT pg_relation_filepath('reviews')")
    orphan_path = (server.data_directory / table_path).with_name("999999")
    orphan_path.write_text(MARKER)
    os.utime(orphan_path, (0, 0))
    with pytest.raises(InputError, match=MARKER):
        client.sql(f"SELECT text::integer FROM review_scores WHERE text ~ '{MARKER}'")
    database.execute_with_autocommit(rewrite.SQL("CHECKPOINT"))
    assert len(find_marker(home)) > 5

    result = client.erase(authors=[REVIEW["author"].upper()])

    assert (result.erased, result.rejects, result.staged) == (1, 1, 1)
    assert not result.rewrite_pending and not result.remaining_copies
    assert find_marker(home) == []
    assert fetch_column(database, "SELECT count(*) FROM review_scores") == [8]
    assert ingest_file(database, tmp_path / "a.jsonl").unchanged == 10
    client.close()
    assert find_marker(home) == []


def test_rewrite_is_deferred_while_an_older_snapshot_is_open(client, monkeypatch):
    monkeypatch.setattr(rewrite, "IMMEDIATE_TIMEOUT_SECONDS", 0.2)
    with client.database.transaction(repeatable_read=True):
        assert client.erase(ids=[REVIEW["id"]]).rewrite_pending
    with client.database.transaction() as transaction:
        transaction.fetch_value("backup.count_reviews")
        assert client.erase(ids=[REVIEW["id"]]).rewrite_pending
    assert find_marker(client.settings.home)
    assert not client.erase(ids=[REVIEW["id"]]).rewrite_pending
    assert find_marker(client.settings.home) == []


def test_nightly_run_finishes_a_large_rewrite_and_leaves_nothing_in_prefect(tmp_path, monkeypatch):
    home = tmp_path / "home"
    env = build_environment(home, device="cpu")
    assert run_json_command(env, "run", write_reviews(tmp_path / "a.jsonl"))["new"] == 9
    monkeypatch.setattr(rewrite, "MAX_IMMEDIATE_REWRITE_BYTES", 0)
    with Client(Settings(home=home)) as client:
        assert client.erase(ids=[REVIEW["id"]]).rewrite_pending
    assert find_marker(home) and any((home / "prefect").iterdir())
    run_command(env, "run")
    assert find_marker(home) == []
