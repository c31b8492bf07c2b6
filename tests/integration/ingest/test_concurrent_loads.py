"""A load in progress blocks only the loads of its own source."""

from concurrent.futures import ThreadPoolExecutor
from zoneinfo import ZoneInfo

import pytest

from helpers.support import (
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    score_reviews,
    wait_until,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.sql.database import open_database
from nightscore.tasks.ingest.store.finisher import LoadFinisher
from nightscore.tasks.maintenance.time_zone import apply_time_zone
from nightscore.tasks.maintenance.undo import undo_load

SELECT_TEXTS = "SELECT text FROM review_scores ORDER BY text"
SECRET_TEXT = "My neighbour Ann broke this kettle on the very first day of use"


@pytest.fixture
def before_commit(monkeypatch):
    """Return a function that runs an action once, when the next load has written all its rows."""

    def schedule(action):
        original, pending_actions = LoadFinisher.acquire_loading_lock, [action]

        def run_action_and_lock(finisher):
            if pending_actions:
                pending_actions.pop()()
            return original(finisher)

        monkeypatch.setattr(LoadFinisher, "acquire_loading_lock", run_action_and_lock)

    return schedule


def test_other_source_loads_and_scores_during_a_load(database, model, before_commit, tmp_path):
    def load_and_score():
        ingest_file(database, write_csv(tmp_path / "b.csv", "id,review", [("a", "Poor")]), "app")
        assert score_reviews(database, model).scored == 1
        assert fetch_column(database, "SELECT settled_version_id() < min(id) FROM reviews") == [
            True
        ]

    before_commit(load_and_score)
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [("a", "Fine")]), "shop")
    assert execute_sql(database, "SELECT source, status FROM review_scores ORDER BY review_id") == [
        ("shop", "pending"),
        ("app", "scored"),
    ]
    assert fetch_column(database, "SELECT settled_version_id() = max(id) FROM reviews") == [True]
    assert_daily_totals_are_exact(database)
    assert undo_load(database, 1).removed == 1


@pytest.mark.parametrize("is_undo", [False, True])
def test_undo_and_same_source_wait_for_a_load(database, before_commit, tmp_path, is_undo):
    def load_rows(ids):
        path = write_csv(tmp_path / f"{ids}.csv", "id,review", zip(ids, ids, strict=True))
        return ingest_file(database, path)

    def start_and_wait_until_blocked():
        futures.append(
            executor.submit(*((undo_load, database, 1) if is_undo else (load_rows, "b")))
        )
        wait_until(lambda: execute_sql(database, "SELECT FROM pg_locks WHERE NOT granted"))

    futures = []
    load_rows("a")
    with ThreadPoolExecutor(1) as executor:
        before_commit(start_and_wait_until_blocked)
        load_rows("ab")
        futures[0].result()
    assert fetch_column(database, SELECT_TEXTS) == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "stored_row", "loaded_row"),
    [
        ("id,author,review", ("a", "ann", SECRET_TEXT), ("a", "ann", "Edited")),
        ("product,author,review", ("a", "ann", SECRET_TEXT), ("renamed", "ann", SECRET_TEXT)),
        ("id,author,review", ("a", "ann", SECRET_TEXT), ("a", "ann", SECRET_TEXT, "extra")),
    ],
)
def test_review_erased_during_a_load_does_not_return(
    client, database, before_commit, tmp_path, header, stored_row, loaded_row
):
    ingest_file(database, write_csv(tmp_path / "a.csv", header, [stored_row]))
    before_commit(lambda: client.erase(authors=["ann"]))
    path = write_csv(tmp_path / "b.csv", header, [("b", "bob", "B"), ("c", "cy", "C"), loaded_row])
    assert get_nonzero_counts(ingest_file(database, path)) == {"new": 2, "unchanged": 1}
    assert fetch_column(database, "SELECT text FROM review_versions ORDER BY 1") == ["B", "C"]
    assert execute_sql(database, "TABLE rejected_rows") == []
    assert_daily_totals_are_exact(database)


def test_time_zone_that_changes_during_a_load_applies_to_it(database, before_commit, tmp_path):
    def change_time_zone():
        settings = database.settings.model_copy(update={"time_zone": ZoneInfo("Asia/Tokyo")})
        with open_database(settings) as other_database:
            apply_time_zone(other_database)

    before_commit(change_time_zone)
    path = write_csv(tmp_path / "a.csv", "review,date", [("Fine", "2026-03-01T20:00:00Z")])
    ingest_file(database, path)
    assert fetch_column(database, "SELECT day::text FROM reviews") == ["2026-03-02"]
