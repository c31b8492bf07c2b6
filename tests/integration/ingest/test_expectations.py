import pytest

from helpers.support import fetch_column, get_nonzero_counts, ingest_file, write_csv
from nightscore.errors import InputError
from nightscore.sources.limits import CHUNK_ROWS
from nightscore.tasks.maintenance.time_zone import apply_time_zone

HAS_PRODUCT = "type: expect_column_values_to_not_be_null, kwargs: {column: product"
IS_UNIQUE = "type: expect_column_values_to_be_unique, kwargs: {column: text"


@pytest.fixture
def ingest_rows(database, tmp_path):
    """Return a function that loads rows of a review and a product under some expectations."""

    def ingest(expectations, rows):
        (database.settings.home / "expectations.yml").write_text(f"[{expectations}]")
        numbered_rows = [(f"r{index}", *row) for index, row in enumerate(rows)]
        path = write_csv(tmp_path / "a.csv", "id,review,product", numbered_rows)
        return ingest_file(database, path).loads[0]

    return ingest


def list_rejected_ids(database):
    return fetch_column(database, "SELECT external_id FROM rejected_rows ORDER BY line")


@pytest.mark.parametrize(("null_count", "expected_count"), [(1, 0), (2, 0), (3, 3)])
def test_mostly_rejects_rows_only_if_not_met(ingest_rows, null_count, expected_count):
    rows = [("Fine", "" if index < null_count else "Lamp") for index in range(20)]
    load = ingest_rows(f"{{{HAS_PRODUCT}, mostly: 0.9}}}}", rows)
    result = load.validation[-1]
    assert (load.rejected, result.unexpected) == (expected_count, null_count)
    assert result.success == (expected_count == 0)


def test_mostly_and_uniqueness_span_chunks(database, ingest_rows):
    rows = [(f"Review {index}", "Lamp") for index in range(CHUNK_ROWS)]
    rows += [("Review 7", "Lamp"), ("New", ""), ("Newer", ""), ("New", "Lamp")]
    load = ingest_rows(f"{{{HAS_PRODUCT}, mostly: 0.9}}}}, {{{IS_UNIQUE}}}}}", rows)
    assert get_nonzero_counts(load) == {"new": CHUNK_ROWS + 2, "rejected": 2}
    assert list_rejected_ids(database) == [f"r{CHUNK_ROWS}", f"r{CHUNK_ROWS + 3}"]


@pytest.mark.parametrize(
    ("ending", "expected_count"),
    [("}, severity: warning", 0), (", severity: INFO}", 0), ("}, severity: critical", 1)],
)
def test_only_critical_severity_rejects(ingest_rows, ending, expected_count):
    load = ingest_rows(f"{{{HAS_PRODUCT}{ending}}}", [("A", "Lamp"), ("B", "Lamp"), ("C", "")])
    assert (load.rejected, load.validation[-1].success) == (expected_count, False)
    assert any("not met by 1 of 3 rows" in note for note in load.notes) == (expected_count == 0)


@pytest.mark.parametrize(
    ("expectations", "expected_ids"),
    [
        (f"{{{IS_UNIQUE}}}}}", ["r1", "r2", "r3"]),
        (f"{{{IS_UNIQUE}, mostly: 0.5}}}}", []),
        (f"{{{IS_UNIQUE}}}}}, {{{HAS_PRODUCT}}}}}", ["r0", "r2", "r3"]),
        (
            f"""{{{IS_UNIQUE}, row_condition: 'product=="Desk"', condition_parser: pandas}}}}""",
            ["r3"],
        ),
        (
            "{type: expect_compound_columns_to_be_unique, kwargs: {column_list: [text, product]}}",
            ["r3"],
        ),
    ],
)
def test_uniqueness_keeps_first_valid_copy(database, ingest_rows, expectations, expected_ids):
    rows = [("Same", product) for product in ("", "Lamp", "Desk", "Desk")]
    ingest_rows(expectations, [*rows, ("", "A"), ("", "B"), ("Other", "C"), ("Last", "D")])
    assert list_rejected_ids(database) == expected_ids


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (f"{{{HAS_PRODUCT}}}, severity: fatal}}", "severity"),
        (f"{{{IS_UNIQUE}, mostly: 90}}}}", "mostly"),
        ("{type: expect_column_values_to_be_unique, kwargs: {column: nope}}", "not be run"),
    ],
)
def test_invalid_option_fails_load(ingest_rows, expectation, message):
    with pytest.raises(InputError, match=message):
        ingest_rows(expectation, [("Fine", "Lamp")])


@pytest.mark.parametrize(
    ("bounds", "expected_ids"),
    [
        ("min_value: 2026-03-01, max_value: '2026-03-31'", ["before", "after"]),
        ("min_value: 2026-02-28, strict_min: true", ["before"]),
        ("max_value: 2026-04-01, strict_max: true", ["after"]),
        ("max_value: 2026-03-31 23:00:00", ["last", "after"]),
        ("min_value: '2026-02-28T15:45:00Z'", ["before", "first"]),
    ],
)
def test_date_bound_is_in_reporting_zone(new_database, tmp_path, bounds, expected_ids):
    database = new_database(time_zone="Asia/Tokyo")
    apply_time_zone(database)
    (database.settings.home / "expectations.yml").write_text(
        f"[{{type: expect_column_values_to_be_between, kwargs: {{column: reviewed_at, {bounds}}}}}]"
    )
    dates = {
        "before": "2026-02-28 23:30:00",
        "first": "2026-02-28T15:30:00Z",
        "middle": "2026-03-15 12:00:00",
        "last": "2026-03-31 23:30:00",
        "after": "2026-03-31T15:30:00Z",
        "undated": "",
    }
    rows = [(id, "Fine", date) for id, date in dates.items()]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,date", rows))
    assert list_rejected_ids(database) == expected_ids
