"""Which review a row is, and which of its versions is current."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from helpers.support import execute_sql, fetch_column, get_nonzero_counts, ingest_file, write_csv
from helpers.totals import assert_daily_totals_are_exact
from nightscore.tasks.maintenance.undo import undo_load

SELECT_TEXTS = "SELECT text FROM review_scores ORDER BY review_id"
FULL_TEXT = (
    "The first week went well and the setup was quick, and I was ready to tell all my colleagues "
    "about it, but then it deleted my projects. Avoid it."
)


@pytest.fixture
def load_rows(database, tmp_path):
    """Return a function that loads rows as a new file, and returns the nonzero counts."""
    file_numbers = count()

    def load(header, rows, **options):
        path = write_csv(tmp_path / f"{next(file_numbers)}.csv", header, rows)
        return get_nonzero_counts(ingest_file(database, path, **options))

    return load


@pytest.mark.parametrize("rows", [[("Great kettle", 5), ("Broke", 5)], [("", 5), ("", 1)]])
def test_reviews_without_text_differ_by_title_or_rating(load_rows, rows):
    header = "date,title,text,rating"
    first, second = (("2026-03-01", title, "", rating) for title, rating in rows)
    assert load_rows(header, [first]) == {"new": 1}
    assert load_rows(header, [second]) == {"new": 1}
    assert load_rows(header, [second, first]) == {"unchanged": 2}


@pytest.mark.parametrize(
    ("author", "date", "expected_count"),
    [
        ("ann", "2026-03-01 10:15:00", 1),
        ("ann", "2026-03-01", 3),
        ("A Google user", "2026-03-01 10:15:00", 3),
        ("Anonymous", "2026-03-01 10:15:00", 3),
    ],
)
def test_equal_rows_are_one_review_only_with_author_and_time_of_day(
    load_rows, author, date, expected_count
):
    assert load_rows("author,date,review", [(author, date, "Great!")] * 3)["new"] == expected_count


@pytest.mark.parametrize("date", ["", "2026-03-01"])
def test_later_export_restores_earlier_text_and_undo_reverts_it(database, load_rows, date):
    for index, text in enumerate(["first", "second", "first"]):
        counts = load_rows("id,review,date", [("a", text, date), (f"n{index}", "other", date)])
    assert counts == {"new": 1, "updated": 1}
    assert fetch_column(database, SELECT_TEXTS)[0] == "first"
    undo_load(database, 3)
    assert fetch_column(database, SELECT_TEXTS)[0] == "second"


def test_later_export_restores_earlier_rating(database, load_rows):
    for index, stars in enumerate([5, 2, 5]):
        load_rows("id,review,stars", [("a", "Fine", stars), (f"n{index}", "other", 3)])
    assert fetch_column(database, "SELECT rating FROM reviews WHERE external_id = 'a'") == [5]


def test_repeated_file_does_not_restore_replaced_text(database, load_rows, tmp_path):
    rows = [("a", "first"), ("b", "other")]
    load_rows("id,review", rows)
    load_rows("id,review", [("a", "second")])
    assert load_rows("id,review", rows, overwrite=True) == {"unchanged": 2}
    assert load_rows("id,review", rows[::-1]) == {"unchanged": 2}
    assert fetch_column(database, SELECT_TEXTS)[0] == "second"
    assert load_rows("id,review", rows[:1], overwrite=True) == {"updated": 1}


def test_growing_log_of_edits_keeps_its_last_row(database, load_rows):
    rows = [("a", "ann", text) for text in ("first", "second", "first", "third")]
    for row_count in range(1, 5):
        load_rows("id,author,review", [*rows[:row_count], (f"n{row_count}", "bob", "other")])
        assert fetch_column(database, SELECT_TEXTS)[0] == rows[row_count - 1][2]


def test_older_dated_text_is_not_restored_or_copied(database, load_rows):
    old, new = ("a", "first", "2026-03-01"), ("a", "second", "2026-03-02")
    for index, row in enumerate([old, new, old]):
        load_rows("id,review,date", [row, (f"n{index}", "other", "2026-03-01")])
    assert fetch_column(database, SELECT_TEXTS)[0] == "second"
    assert fetch_column(database, "SELECT count(*) FROM review_versions") == [5]


def format_time(hours_from_now):
    return (datetime.now(UTC) + timedelta(hours=hours_from_now)).strftime("%Y-%m-%dT%H:%M:%S")


@pytest.mark.parametrize(
    ("first_times", "second_times"),
    [
        (("2099-03-01", ""), ("2026-03-02", "")),
        (("2026-03-01", format_time(8)), ("2026-03-01", format_time(-1))),
        (("2026-03-01", "2026-03-02T18:00:00"), ("2026-03-01T00:00:00Z", "2026-03-02T10:00:00Z")),
    ],
)
def test_future_or_zoneless_time_does_not_block_edit(
    database, load_rows, first_times, second_times
):
    load_rows("id,review,date,updated_at", [("a", "first", *first_times)])
    load_rows("id,review,date,updated_at", [("a", "second", *second_times)])
    assert execute_sql(database, "SELECT text, day < '2027-01-01' FROM review_scores") == [
        ("second", True)
    ]
    assert_daily_totals_are_exact(database)


@pytest.mark.parametrize("suffix", ["...Full Review", "…", " ... Read more", " [...]", ""])
def test_truncated_copy_does_not_replace_full_text(database, load_rows, suffix):
    for texts in ([FULL_TEXT, FULL_TEXT[:84] + suffix] * 2, [FULL_TEXT[:84] + suffix, FULL_TEXT]):
        for index, text in enumerate(texts):
            rows = [("a", text), ("b", text), (f"n{index}", "other")]
            load_rows("id,review", rows, source=f"source {len(texts)}")
    texts = fetch_column(database, "SELECT text FROM review_scores WHERE external_id = 'a'")
    assert texts == [FULL_TEXT] * 2


@pytest.mark.parametrize(
    ("update_day", "suffix", "is_edit"), [(2, "", True), (1, "", False), (2, "...", False)]
)
def test_shortened_text_with_later_update_time_is_an_edit(
    database, load_rows, update_day, suffix, is_edit
):
    header, short_text = "id,date,updated_at,review", FULL_TEXT[:84].strip() + suffix
    for day, text in ((1, FULL_TEXT), (update_day, short_text)):
        load_rows(header, [("a", "2024-03-01", f"2024-03-0{day} 10:00", text)])
    expected_text = short_text if is_edit else FULL_TEXT
    assert fetch_column(database, "SELECT text FROM review_scores") == [expected_text]


def test_deleting_last_sentence_is_an_edit(load_rows):
    load_rows("id,review", [("a", FULL_TEXT)])
    assert load_rows("id,review", [("a", FULL_TEXT.removesuffix(" Avoid it."))]) == {"updated": 1}


@pytest.mark.parametrize("placeholder", ["A Google user", "[deleted]", "Amazon Kunde", "匿名用户"])
def test_anonymised_authors_do_not_conflict(database, load_rows, placeholder):
    header = "id,author,review"
    load_rows(header, [(f"r{n}", f"name{n}", f"text {n}") for n in range(4)])
    rows = [(f"r{n}", placeholder, f"text {n}" if n else "edited") for n in range(5)]
    assert load_rows(header, rows) == {"new": 1, "updated": 1, "unchanged": 3}
    assert fetch_column(database, "SELECT author FROM reviews ORDER BY id")[0] == "name0"


def test_pseudonymised_authors_do_not_conflict(load_rows):
    for prefix in ("name", "hash"):
        counts = load_rows("id,author,review", [(n, f"{prefix}{n}", f"text {n}") for n in "abc"])
    assert counts == {"updated": 3}


def mark_loads_as_released(database, **columns):
    """Make the stored loads look as if schema 0005 had mapped `columns` and read less of them."""
    execute_sql(
        database,
        f"""UPDATE loads SET key_format = 1, layout = jsonb_set(
            layout - 'version', '{{columns}}', layout->'columns' || '{json.dumps(columns)}'
        )""",
    )


def test_newly_readable_dates_keep_stored_and_erased_reviews(client, database, load_rows):
    header = "author,review,date"
    rows = [("ann", "Bien", "3 février 2026"), ("bob", "Nul", "14 août 2025")]
    load_rows(header, rows, date="none")
    client.erase(authors=["bob"])
    mark_loads_as_released(database, date="date")

    assert load_rows(header, rows) == {"updated": 1, "unchanged": 1}
    later_row = ("ann", "Bien", "1 mars 2026")
    assert load_rows(header, [later_row, *rows]) == {"new": 1, "unchanged": 2}
    days = fetch_column(database, "SELECT day::text FROM reviews ORDER BY id")
    assert days == ["2026-02-03", "2026-03-01"]


def test_newly_joined_text_is_no_conflict_and_restores_no_replaced_text(database, load_rows):
    header = "id,pros,cons,comment"
    rows = [(id, "Light to carry", "Weak battery", f"Bought it for trip {id}") for id in "abc"]
    load_rows(header, rows, text="comment")
    load_rows(header, [("a", "", "", "Edited")], text="comment")
    mark_loads_as_released(database)

    assert load_rows(header, rows) == {"updated": 2, "unchanged": 1}
    edited, *joined = fetch_column(database, SELECT_TEXTS)
    assert edited == "Edited"
    assert ["Weak battery" in text for text in joined] == [True, True]
