from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from helpers.support import (
    execute_sql,
    get_nonzero_counts,
    ingest_file,
    score_reviews,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact

DAYS_QUERY = (
    "SELECT day::text, to_char(reviewed_at, 'DD HH24') FROM review_scores ORDER BY review_id"
)


def test_time_zone_change_moves_instants_keeps_local_dates_and_adds_no_duplicates(
    database, model, tmp_path
):
    rows = [("Fine", "2026-03-02"), ("Good", "2026-03-02T01:00:00Z")]
    ingest_file(database, write_csv(tmp_path / "a.csv", "review,date", rows))
    score_reviews(database, model)
    assert execute_sql(database, DAYS_QUERY) == [("2026-03-02", "02 00"), ("2026-03-02", "02 01")]

    changed_settings = {"time_zone": ZoneInfo("America/New_York")}
    database.settings = database.settings.model_copy(update=changed_settings)
    later_path = write_csv(tmp_path / "b.csv", "review,date", [*rows, ("Poor", "2026-03-03")])
    assert get_nonzero_counts(ingest_file(database, later_path)) == {"new": 1, "unchanged": 2}
    assert execute_sql(database, DAYS_QUERY) == [
        ("2026-03-02", "02 05"),
        ("2026-03-01", "02 01"),
        ("2026-03-03", "03 05"),
    ]
    assert score_reviews(database, model).scored == 1
    assert_daily_totals_are_exact(database)


@pytest.mark.parametrize("name", ["CET", "EET", "MET", "WET"])
@pytest.mark.parametrize("is_stored", [False, True])
def test_zone_named_like_an_abbreviation_has_summer_time(new_database, tmp_path, name, is_stored):
    database = new_database(time_zone=None if is_stored else name)
    if is_stored:
        execute_sql(database, f"UPDATE reporting SET time_zone = '{name}'")
    instant = datetime(2026, 7, 2, 0, 30, tzinfo=ZoneInfo(name)).astimezone(UTC)
    ingest_file(database, write_csv(tmp_path / "a.csv", "review,date", [("Fine", instant)]))
    assert execute_sql(database, DAYS_QUERY)[0][0] == "2026-07-02"
