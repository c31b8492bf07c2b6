import csv
import json

import pytest

from helpers.support import (
    CASES,
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    write_csv,
)
from nightscore.errors import InputError
from nightscore.sources.limits import MAX_REVIEW_BYTES

NO_SPAM = """
- type: expect_column_values_to_not_match_regex
  kwargs: {column: text, regex: casino}
  description: Spam
"""


def write_expectations(database, text):
    (database.settings.home / "expectations.yml").write_text(text)


def test_malformed_row_is_rejected_with_its_line_number(database):
    assert get_nonzero_counts(ingest_file(database, CASES / "nul_and_surrogate.jsonl")) == {
        "new": 3,
        "rejected": 1,
    }
    assert execute_sql(database, "SELECT line, raw FROM rejects") == [
        (3, '{"id":3,"text":"cut off')
    ]
    assert fetch_column(database, "SELECT text FROM review_scores ORDER BY review_id")[2] == "\\."
    reloaded = ingest_file(database, CASES / "nul_and_surrogate.jsonl")
    assert get_nonzero_counts(reloaded) == {"unchanged": 3, "rejected": 1}
    assert fetch_column(database, "SELECT count(*) FROM rejects") == [1]


def test_only_review_over_size_limit_is_rejected(database, tmp_path):
    rows = [("a", "word " * 220_000), ("b", "x" * (MAX_REVIEW_BYTES + 1)), ("c", "Hm")]
    result = ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", rows))
    assert get_nonzero_counts(result) == {"new": 2, "rejected": 1}
    assert "limit" in fetch_column(database, "SELECT reason FROM rejects")[0]
    assert fetch_column(database, "SELECT max(length(text)) FROM review_scores") == [1_100_000]


def test_rating_without_text_is_stored_as_no_text(database, tmp_path):
    rows = [("a", "", "", 5), ("b", "Five Stars", "<br>", 5), ("c", "Lovely", "", 5)]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,title,review,stars", rows))
    statuses = fetch_column(database, "SELECT status FROM review_scores ORDER BY review_id")
    assert statuses == ["no_text", "no_text", "pending"]


def test_user_expectation_rejects_every_failing_row(database, tmp_path):
    write_expectations(database, NO_SPAM)
    rows = [(f"r{n}", "casino secret" if n % 3 == 0 else "Fine") for n in range(24_000)]
    result = ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", rows))
    assert get_nonzero_counts(result) == {"new": 16_000, "rejected": 8000}
    lines = fetch_column(database, "SELECT line FROM rejects WHERE reason = 'Spam' ORDER BY line")
    assert lines == list(range(2, 24_002, 3))
    [stored] = fetch_column(database, "SELECT validation FROM loads")
    assert {"expectation": "Spam", "success": False, "rows": 24_000, "unexpected": 8000} in stored
    assert "secret" not in json.dumps(stored) + result.model_dump_json()


def test_aggregate_expectation_adds_note(database, tmp_path):
    write_expectations(
        database,
        "[{type: expect_column_mean_to_be_between, kwargs: {column: rating, min_value: 4}}]",
    )
    result = ingest_file(database, write_csv(tmp_path / "a.csv", "review,stars", [("Poor", 1)]))
    assert get_nonzero_counts(result) == {"new": 1}
    assert "Expectation not met" in result.loads[0].notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{type: expect_column_values_to_not_be_null, kwargs: {column: nope}}]", "not be run"),
        ("[{type: expect_miracles, kwargs: {}}]", "expect_miracles"),
        ("[{type: expect_column_values_to_be_between, kwargs: {colum: x}}]", "is invalid"),
        ("just words", "must be a list"),
        ("[{type: expect_miracles}]", r"expectations\.0\.kwargs"),
        ("[unclosed", "Cannot read"),
    ],
)
def test_invalid_expectation_fails_load(database, text, message):
    write_expectations(database, text)
    with pytest.raises(InputError, match=message):
        ingest_file(database, CASES / "null_words.csv")
    assert execute_sql(database, "SELECT FROM reviews UNION ALL SELECT FROM loads") == []


def test_file_with_mostly_rejects_is_refused(database, tmp_path):
    write_expectations(database, NO_SPAM)
    path = write_csv(tmp_path / "a.csv", "id,review", [(1, "Fine"), (2, "casino"), (3, "casino")])
    with pytest.raises(InputError, match=r"2 of 3 rows.*line 3: Spam"):
        ingest_file(database, path)
    assert execute_sql(database, "SELECT FROM reviews UNION ALL SELECT FROM rejected_rows") == []


def test_removing_expectation_loads_its_rejects(database, tmp_path):
    write_expectations(database, NO_SPAM)
    path = write_csv(tmp_path / "a.csv", "id,review", [(1, "Fine"), (2, "casino")])
    ingest_file(database, path)
    write_expectations(database, "")
    assert get_nonzero_counts(ingest_file(database, path)) == {"new": 1, "unchanged": 1}
    assert execute_sql(database, "TABLE rejects") == []


def test_corrected_rejects_load_into_original_source(database, cli, tmp_path):
    write_expectations(database, NO_SPAM)
    rows = [("a", "Fine", 9, ""), ("b", "Good", 10, ""), ("c", "=casino", 4, "2026-03-01")]
    shop = write_csv(tmp_path / "shop.csv", "id,review,rating,date", rows)
    ingest_file(database, shop, source="shop")
    ingest_file(database, CASES / "nul_and_surrogate.jsonl", source="app")
    export_path = tmp_path / "rejects.csv"
    cli("rejects", "export", export_path)
    assert get_nonzero_counts(ingest_file(database, export_path)) == {"rejected": 2}
    assert len(json.loads(cli("rejects", "list", "--json").out)) == 2

    spam, malformed = csv.DictReader(export_path.open(encoding="utf-8-sig", newline=""))
    spam["text"] = spam["text"].replace("casino", "poor")
    malformed.update(id="3", text="cut off")
    write_csv(export_path, ",".join(spam), [spam.values(), malformed.values()])
    assert get_nonzero_counts(ingest_file(database, export_path)) == {"new": 2}
    assert execute_sql(
        database,
        "SELECT source, external_id, text, rating, label, reviewed_at::date::text "
        "FROM review_scores WHERE external_id IN ('c', '3') ORDER BY 1",
    ) == [
        ("app", "3", "cut off", None, None, None),
        ("shop", "c", "=poor", 4, "negative", "2026-03-01"),
    ]

    ingest_file(
        database,
        write_csv(shop, "id,review,rating,date", [*rows, ("d", "Nice", 8, "")]),
        source="shop",
    )
    assert cli("rejects", "list").out == "There are no rejects.\n"
