import pytest

from helpers.support import (
    CASES,
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    score_reviews,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.errors import InputError
from nightscore.sentiment import Tone
from nightscore.tasks.maintenance.corrections import Correction, correct_review
from nightscore.tasks.maintenance.undo import undo_load

TEXTS_QUERY = "SELECT text FROM review_scores ORDER BY text"


def ingest_rows(database, path, header, rows, **options):
    return ingest_file(database, write_csv(path, header, rows), **options).loads[0].load


def test_undo_keeps_reviews_that_another_load_supplied(database, tmp_path):
    first_load_id = ingest_rows(database, tmp_path / "a.csv", "id,review", [("a", "A"), ("b", "B")])
    second_load_id = ingest_rows(
        database, tmp_path / "b.csv", "id,review", [("b", "B"), ("c", "C")]
    )
    assert undo_load(database, first_load_id).removed == 1
    assert fetch_column(database, TEXTS_QUERY) == ["B", "C"]
    assert undo_load(database, first_load_id).removed == 0
    assert undo_load(database, second_load_id).removed == 2
    assert execute_sql(database, "SELECT FROM review_versions UNION ALL SELECT FROM pending") == []


def test_undo_deletes_totals_of_emptied_days_and_reduces_the_others(database, model, tmp_path):
    header, text = "id,date,review", "The battery is terrible and it costs too much"
    ingest_rows(database, tmp_path / "a.csv", header, [("a", "2024-03-01", text)])
    rows = [("b", "2024-03-01", text), ("c", "2024-03-02", text), ("d", "2024-03-02", text)]
    load_id = ingest_rows(database, tmp_path / "b.csv", header, rows)
    score_reviews(database, model)
    execute_sql(
        database,
        """INSERT INTO review_topics (review_id, probability, topic, sentiment, passage)
        SELECT id, 1, 'colour', 'negative', '' FROM reviews""",
    )
    for review_id in fetch_column(database, "SELECT id FROM reviews"):
        correct_review(database, review_id, Correction(Tone.POSITIVE))
    assert undo_load(database, load_id).removed == 3
    assert_daily_totals_are_exact(database)
    for table_name in ("daily_totals", "daily_topic_totals"):
        days = fetch_column(database, f"SELECT DISTINCT day::text FROM {table_name}")
        assert days == ["2024-03-01"]


def test_undo_of_edit_restores_text_correction_and_score(database, model):
    ingest_file(database, CASES / "edit_day1.csv")
    correct_review(
        database, fetch_column(database, "SELECT id FROM reviews")[0], Correction(Tone.POSITIVE)
    )
    edit_load_id = ingest_file(database, CASES / "edit_day2.csv").loads[0].load
    score_reviews(database, model)
    assert execute_sql(database, "SELECT sentiment, label FROM review_scores") == [
        ("negative", None)
    ]

    assert undo_load(database, edit_load_id).restored == 1
    assert execute_sql(database, "SELECT text, day::text, label, status FROM review_scores") == [
        ("I love this kettle", "2026-03-01", "positive", "pending")
    ]
    score_reviews(database, model)
    assert fetch_column(database, "SELECT sentiment FROM scores") == ["positive"]
    assert_daily_totals_are_exact(database)


def test_undo_of_newer_version_activates_older_version(database):
    newer_load_id = ingest_file(database, CASES / "edit_day2.csv").loads[0].load
    ingest_file(database, CASES / "edit_day1.csv")
    undo_load(database, newer_load_id)
    assert fetch_column(database, TEXTS_QUERY) == ["I love this kettle"]


def test_undo_removes_labels_from_remaining_reviews(database, tmp_path):
    labelled_load_id = ingest_rows(
        database, tmp_path / "a.csv", "id,review,label", [("a", "Superb", "negative")]
    )
    ingest_rows(database, tmp_path / "b.csv", "id,review", [("a", "Superb")])
    undo_load(database, labelled_load_id)
    assert execute_sql(database, "SELECT text, label FROM review_scores") == [("Superb", None)]


def test_undo_removes_rejects_and_stored_layout(database, tmp_path):
    rows = [("a", "one", "two"), ("b", "three", "four"), ("x" * 2000, "five", "six")]
    path = tmp_path / "a.csv"
    undo_load(database, ingest_rows(database, path, "id,review,other", rows, text="other"))
    assert execute_sql(database, "TABLE rejects") == []
    ingest_file(database, path)
    assert fetch_column(database, TEXTS_QUERY) == ["one", "three"]


def test_undone_file_is_reloaded_only_by_explicit_path(database, tmp_path):
    directory = tmp_path / "exports"
    directory.mkdir()
    undo_load(database, ingest_rows(database, directory / "a.csv", "id,review", [("a", "A")]))
    assert get_nonzero_counts(ingest_file(database, directory)) == {}
    assert get_nonzero_counts(ingest_file(database, directory / "a.csv")) == {"new": 1}


def test_unknown_load_is_rejected(database):
    with pytest.raises(InputError, match="no load 7"):
        undo_load(database, 7)


def test_undo_restores_metadata(database, tmp_path):
    def fetch_metadata():
        return fetch_column(database, "SELECT metadata FROM review_scores WHERE external_id = 'a'")

    rows = [("a", "Fine", "red"), ("b", "Poor", "red")]
    ingest_rows(database, tmp_path / "1.csv", "id,review,team", rows)
    load_ids = [
        ingest_rows(database, tmp_path / f"{index}.csv", header, rows)
        for index, (header, rows) in enumerate(
            [
                ("id,review,team,shift", [("a", "Fine", "blue", "late")]),
                ("id,review,team", [("a", "Fine", "green")]),
                ("id,review,team", [("a", "Fine", "green"), ("c", "More", "red")]),
            ],
            2,
        )
    ]
    assert fetch_metadata() == [{"team": "green", "shift": "late"}]
    # The last load also has "green", so that value stays until both are undone.
    for load_id, team in zip(load_ids, ["green", "green", "red"], strict=True):
        undo_load(database, load_id)
        assert fetch_metadata() == [{"team": team}]
    assert_daily_totals_are_exact(database)


def test_erasure_deletes_replaced_metadata(database, client, tmp_path):
    for team in ("red", "blue"):
        ingest_rows(database, tmp_path / f"{team}.csv", "id,review,team", [("a", "Fine", team)])
    assert execute_sql(database, "TABLE metadata_patches")
    client.erase(ids=["a"])
    assert execute_sql(database, "TABLE metadata_patches") == []
