"""Review identity, versions and id conflicts."""

import pytest

from helpers.support import (
    CASES,
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    write_csv,
)
from nightscore.errors import InputError, NightscoreError

SELECT_TEXTS = "SELECT text FROM review_scores ORDER BY review_id"
LONG_TEXT = "This kettle boils a full litre in well under three minutes flat"


def test_reloading_file_changes_nothing(database):
    assert get_nonzero_counts(ingest_file(database, CASES / "same_words.csv")) == {"new": 3}
    assert get_nonzero_counts(ingest_file(database, CASES / "same_words.csv")) == {"unchanged": 3}
    assert fetch_column(database, SELECT_TEXTS) == ["Great!"] * 3
    assert fetch_column(database, "SELECT count(*) FROM loads") == [1]


def test_ids_and_texts_that_resemble_nulls_are_preserved(database):
    ingest_file(database, CASES / "null_words.csv")
    assert execute_sql(
        database, "SELECT external_id, text FROM review_scores ORDER BY review_id"
    ) == [
        ("007", "N/A"),
        ("7", "None"),
        ("8", "null"),
        ("9", "Works as promised"),
    ]


def test_overlapping_exports_add_only_new_rows(database, tmp_path):
    rows = [("Great!", "2026-03-01")] * 2 + [("Poor", "2026-03-02")]
    ingest_file(database, write_csv(tmp_path / "a.csv", "review,date", rows))
    later_rows = [("Fine", "2026-03-03"), *rows, ("Great!", "2026-03-01")]
    result = ingest_file(database, write_csv(tmp_path / "b.csv", "review,date", later_rows))
    assert get_nonzero_counts(result) == {"new": 2, "unchanged": 3}


def test_equal_rows_are_numbered_across_batches(database, tmp_path):
    path = write_csv(tmp_path / "a.csv", "review,date", [("Great!", "2026-03-01")] * 45_000)
    assert get_nonzero_counts(ingest_file(database, path)) == {"new": 45_000}


@pytest.mark.parametrize("long_text", [LONG_TEXT, "这家店的菜非常好吃而且送餐也很快"])
def test_key_includes_file_digest_only_for_short_text(database, tmp_path, long_text):
    ingest_file(database, write_csv(tmp_path / "monday.csv", "review", [["Great!"], [long_text]]))
    tuesday = write_csv(tmp_path / "tuesday.csv", "review", [["Great!"], [long_text], ["Meh"]])
    assert get_nonzero_counts(ingest_file(database, tuesday)) == {"new": 2, "unchanged": 1}


def test_changed_line_endings_are_not_an_edit(database, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [("a", "one\ntwo")]))
    result = ingest_file(
        database, write_csv(tmp_path / "b.csv", "id,review", [("a", "one\r\ntwo")])
    )
    assert get_nonzero_counts(result) == {"unchanged": 1}


@pytest.mark.parametrize("days", [(1, 2, 1), (2, 1, 2)])
def test_latest_version_is_current_in_any_load_order(database, days):
    for day in days:
        ingest_file(database, CASES / f"edit_day{day}.csv")
    assert fetch_column(database, SELECT_TEXTS) == ["It broke after two days. Awful."]


def test_later_date_restores_replaced_text(database, tmp_path):
    for day, text in enumerate(["first", "second", "first"], 1):
        rows = [("a", text, f"2026-03-0{day}")]
        ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,date", rows))
    assert fetch_column(database, SELECT_TEXTS) == ["first"]


def test_missing_column_does_not_clear_stored_values(database, tmp_path):
    full = [("a", "Nice", "Kettle", "2026-03-01", 5)]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,product,date,stars", full))
    labels = write_csv(tmp_path / "b.csv", "id,review,label", [("a", "Nice", "negative")])
    assert get_nonzero_counts(ingest_file(database, labels)) == {"updated": 1}
    text_only = write_csv(tmp_path / "c.csv", "id,review", [("a", "Nice")])
    assert get_nonzero_counts(ingest_file(database, text_only)) == {"unchanged": 1}
    assert execute_sql(database, "SELECT product, day::text, rating, label FROM review_scores") == [
        ("Kettle", "2026-03-01", 5, "negative")
    ]


def test_edit_clears_label_of_previous_text(database, tmp_path):
    header = "id,review,label"
    ingest_file(database, write_csv(tmp_path / "a.csv", header, [("a", "Nice", "positive")]))
    ingest_file(database, write_csv(tmp_path / "b.csv", header, [("a", "It broke", "")]))
    assert fetch_column(database, "SELECT label FROM review_scores") == [None]


def test_id_repeated_in_file_is_one_review(database, tmp_path):
    rows = [("a", "new", "2026-03-02"), ("a", "old", "2026-03-01"), ("a", "new", "2026-03-02")]
    result = ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,date", rows))
    assert get_nonzero_counts(result) == {"new": 1, "unchanged": 2}
    assert fetch_column(database, SELECT_TEXTS) == ["new"]


def test_row_number_ids_do_not_overwrite_other_reviews(database, tmp_path):
    monday, tuesday = (
        write_csv(tmp_path / f"{day}.csv", "id,review", [(n, f"{day} {n}") for n in range(1, size)])
        for day, size in (("monday", 6), ("tuesday", 30))
    )
    ingest_file(database, monday)
    with pytest.raises(InputError, match=r"5 of the 5 ids.*--id none"):
        ingest_file(database, tuesday)
    assert fetch_column(database, SELECT_TEXTS) == [f"monday {n}" for n in range(1, 6)]
    assert get_nonzero_counts(ingest_file(database, tuesday, overwrite=True)) == {
        "new": 24,
        "updated": 5,
    }


def test_id_column_with_mostly_reused_ids_is_refused(database, tmp_path):
    path = write_csv(tmp_path / "a.csv", "sku,review", [("k1", f"text {n}") for n in range(9)])
    with pytest.raises(InputError, match="same file"):
        ingest_file(database, path, id="sku")


def test_edits_with_matching_authors_are_accepted(database, tmp_path):
    for text, expected in (("before", {"new": 5}), ("after", {"updated": 5})):
        rows = [(f"r{n}", f"user{n}", text) for n in range(5)]
        path = write_csv(tmp_path / "a.csv", "id,author,review", rows)
        assert get_nonzero_counts(ingest_file(database, path)) == expected


@pytest.mark.parametrize(
    ("header", "conflicting_row", "reason"),
    [
        ("id,author,product,review", ("a", "bob", "Kettle", "Mine"), "another author"),
        ("id,author,product,review", ("a", "", "Toaster", "Mine"), "another product"),
        ("id,review", ("a", "Mine"), "other columns"),
    ],
)
def test_conflicting_id_is_rejected_unless_overwritten(
    database, tmp_path, header, conflicting_row, reason
):
    stored = [("a", "ann", "Kettle", "Hers")]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,author,product,review", stored))
    path = write_csv(tmp_path / "b.csv", header, [conflicting_row, ("b", *conflicting_row[1:])])
    assert get_nonzero_counts(ingest_file(database, path)) == {"new": 1, "rejected": 1}
    assert fetch_column(database, SELECT_TEXTS)[0] == "Hers"
    [(line, message)] = execute_sql(database, "SELECT line, reason FROM rejects")
    assert line == 2 and reason in message and "--source" in message

    assert get_nonzero_counts(ingest_file(database, path, overwrite=True)) == {
        "updated": 1,
        "unchanged": 1,
    }
    assert execute_sql(database, "TABLE rejects") == []


def test_ids_are_scoped_to_their_source(database):
    ingest_file(database, CASES / "edit_day1.csv", source="shop")
    assert get_nonzero_counts(ingest_file(database, CASES / "edit_day2.csv", source="app")) == {
        "new": 1
    }


def test_reading_flags_are_reused_for_same_source(database, tmp_path):
    header = "id,words,verdict,date"
    first = write_csv(
        tmp_path / "a.csv", header, [("a", "Nice", 2, "03/04/2026"), ("b", "No", 1, "")]
    )
    ingest_file(database, first, text="words", label="verdict", positive="2", dayfirst=True)
    ingest_file(database, write_csv(tmp_path / "b.csv", header, [("c", "Poor", 1, "05/06/2026")]))
    actual = execute_sql(
        database, "SELECT day::text, label FROM review_scores WHERE external_id = 'c'"
    )
    assert actual == [("2026-06-05", "negative")]


def test_ambiguous_labels_are_stored_after_positive_flag(database, tmp_path):
    path = write_csv(tmp_path / "a.csv", "id,review,label", [("a", "Nice", 2), ("b", "Poor", 1)])
    assert "--positive" in " ".join(ingest_file(database, path).loads[0].notes)
    assert fetch_column(database, "SELECT label FROM review_scores") == [None, None]
    assert get_nonzero_counts(ingest_file(database, path, positive="2")) == {"updated": 2}
    labels = fetch_column(database, "SELECT label FROM review_scores ORDER BY review_id")
    assert labels == ["positive", "negative"]


def test_rows_match_those_of_batches_that_are_still_queued(database, tmp_path, monkeypatch):
    monkeypatch.setattr("nightscore.sources.batching.CHUNK_ROWS", 1)
    texts = {"a": "Fine", "b": "Poor", "c": "Good", "A": "Broke after a week"}
    rows = [(key.lower(), "ann", texts[key]) for key in "aababcAc"]
    result = ingest_file(database, write_csv(tmp_path / "a.csv", "id,author,review", rows))
    assert get_nonzero_counts(result) == {"new": 3, "updated": 1, "unchanged": 4}
    assert fetch_column(database, SELECT_TEXTS) == ["Broke after a week", "Poor", "Good"]
    assert fetch_column(database, "SELECT count(*) FROM review_versions") == [4]


@pytest.mark.parametrize("failing_id", ["a", "d"])
@pytest.mark.parametrize("table_name", ["review_versions", "reviews"])
def test_error_in_queued_statement_fails_the_load(
    database, tmp_path, monkeypatch, table_name, failing_id
):
    monkeypatch.setattr("nightscore.sources.batching.CHUNK_ROWS", 1)
    execute_sql(database, f"ALTER TABLE {table_name} ADD CHECK (external_id <> '{failing_id}')")
    with pytest.raises(NightscoreError, match="violates check constraint"):
        ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [c * 2 for c in "abcd"]))
    assert execute_sql(database, "TABLE review_versions") == []
