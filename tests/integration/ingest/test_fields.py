"""The fields beside the text: stored, filled in later, set by a constant, and exported."""

import os

import pytest

from helpers.support import execute_sql, fetch_column, get_nonzero_counts, ingest_file, write_csv
from helpers.totals import assert_daily_totals_are_exact
from nightscore import Client
from nightscore.tasks.maintenance.undo import undo_load

SELECT_FIELDS = "SELECT country, app_version, language, metadata, tone_label FROM review_scores"
SELECT_PRODUCTS = "SELECT product FROM review_scores ORDER BY review_id"
HEADER = "id,review,country,app_version,language,plan,label"
ROW = ("a", "It is a kettle", "FR", "4.2", "en", "pro", "neutral")
FIELDS = ("FR", "4.2", "en", {"plan": "pro"}, "neutral")
LONG_TEXT = "This kettle boils a full litre in well under three minutes flat"


def test_fields_are_stored(database, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", HEADER, [ROW]))
    assert execute_sql(database, SELECT_FIELDS) == [FIELDS]


def test_filling_in_fields_is_not_an_update_and_can_be_undone(database, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [ROW[:2]]))
    result = ingest_file(database, write_csv(tmp_path / "b.csv", HEADER, [ROW]))
    assert get_nonzero_counts(result) == {"unchanged": 1}
    assert execute_sql(database, SELECT_FIELDS) == [FIELDS]
    undo_load(database, result.loads[0].load)
    assert execute_sql(database, SELECT_FIELDS) == [(None,) * 5]


def test_changed_metadata_is_merged_without_a_new_version(database, tmp_path):
    for name, value in (("plan", "free"), ("device", "phone"), ("plan", "pro")):
        ingest_file(
            database, write_csv(tmp_path / "a.csv", f"id,review,{name}", [("a", "Hi", value)])
        )
    assert fetch_column(database, "SELECT metadata FROM review_scores") == [
        {"plan": "pro", "device": "phone"}
    ]
    assert fetch_column(database, "SELECT count(*) FROM review_versions") == [1]


def test_unreadable_date_has_no_day_until_it_is_corrected(database, tmp_path):
    for date, expected in (("NA", None), ("2026-03-02", "2026-03-02")):
        rows = [("a", "Fine", "2026-03-01"), ("b", "Poor", date), ("c", "Good", "2026-03-03")]
        ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,date", rows))
        assert fetch_column(database, "SELECT day::text FROM reviews ORDER BY id")[1] == expected
        assert_daily_totals_are_exact(database)


def test_relative_date_changes_neither_identity_nor_day(database, tmp_path):
    for index in range(2):
        rows = [("ann", "Fine", "3 months ago"), (f"user{index}", "Poor", "a year ago")]
        path = write_csv(tmp_path / "a.csv", "author,review,date", rows)
        os.utime(path, (1_780_000_000 + index * 10 * 86_400,) * 2)
        result = ingest_file(database, path)
    assert get_nonzero_counts(result) == {"new": 1, "unchanged": 1}
    assert fetch_column(database, "SELECT DISTINCT date_is_approximate FROM reviews") == [True]


@pytest.mark.parametrize("header", ["id,review", "author,review", "plan,review"])
def test_constant_keeps_stored_and_erased_identities(client, database, tmp_path, header):
    path = write_csv(tmp_path / "a.csv", header, [("ann", "Fine"), ("bob", "Poor")])
    ingest_file(database, path)
    client.erase(review_ids=fetch_column(database, "SELECT max(id) FROM reviews"))
    for product in ("Kettle", "Toaster", "Kettle"):
        result = ingest_file(database, path, constant={"product": product})
        assert get_nonzero_counts(result) == {"updated": 1, "unchanged": 1}
        assert fetch_column(database, SELECT_PRODUCTS) == [product]
    assert get_nonzero_counts(ingest_file(database, path)) == {"unchanged": 2}


def test_equal_short_reviews_of_two_constant_products_stay_apart(database, tmp_path):
    def load_product(product, *texts):
        rows = [(text, "2026-03-01") for text in ("Great!", *texts)]
        path = write_csv(tmp_path / "a.csv", "review,date", rows)
        return get_nonzero_counts(ingest_file(database, path, constant={"product": product}))

    assert load_product("Kettle", LONG_TEXT) == {"new": 2}
    assert load_product("Toaster", "Burns") == {"new": 2}
    assert load_product("Toaster", "Burns", "Slow") == {"new": 1, "unchanged": 2}
    assert load_product("Renamed kettle", LONG_TEXT, "Loud") == {"new": 1, "updated": 2}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_loads_back_whole(client, database, new_database, tmp_path, suffix):
    ingest_file(database, write_csv(tmp_path / "a.csv", HEADER, [ROW]), "app")
    rows = [
        ("ann", "Great!", "2026-03-01 10:00:00", 9),
        ("bob", "Great!", "2026-03-01 10:00:00", 2),
    ]
    path = write_csv(tmp_path / "b.csv", "author,review,date,rating", rows)
    ingest_file(database, path, "shop", scale="1-10")
    export_path = tmp_path / f"export.{suffix}"
    client.export(export_path)
    query = """SELECT source, external_id, text, day, rating, rating_share, label, tone_label,
        country, app_version, language, metadata FROM review_scores ORDER BY review_id"""
    expected = execute_sql(database, query)

    other_database = new_database()
    with Client(other_database.settings) as other_client:
        assert other_client.ingest(export_path).ingest.new == 3
    assert execute_sql(other_database, query) == expected
    assert ingest_file(database, export_path).new == 0
    assert execute_sql(database, query) == expected


def test_edit_back_to_earlier_text_has_latest_metadata(database, tmp_path):
    for text, team in [("Fine", "red"), ("Poor", "blue"), ("Fine", "green")]:
        path = write_csv(tmp_path / f"{team}.csv", "id,review,team", [("a", text, team)])
        ingest_file(database, path, overwrite=True)
    actual = execute_sql(database, "SELECT text, metadata FROM review_scores")
    assert actual == [("Fine", {"team": "green"})]
