from datetime import UTC, datetime

import pytest

from nightscore.errors import InputError
from nightscore.sources.limits import CHUNK_ROWS

DAY = datetime(2026, 3, 25, tzinfo=UTC)
AFTERNOON = DAY.replace(hour=15, minute=30)


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-25", "2026/03/25", "2026.3.25", "20260325", "25/03/2026", "3/25/26"),
        *("25.03.2026", "25-03-2026", "03 25, 2026", "25-Mar-26", "March 25, 2026", "46106"),
        *("25th March 2026", "Reviewed in the United States on March 25, 2026", "2026年3月25日"),
        *("２０２６-０３-２５", "Wed, 25 Mar 2026", "25. 3. 2026"),
    ],
)
def test_parses_date_formats(read_column, cell):
    assert read_column("date", [cell])["reviewed_at"] == [DAY]


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-25T15:30:00Z", "2026-03-25 17:30:00.000+02:00", "2026-03-25 15:30:00 UTC"),
        *("25/03/2026 15:30", "3/25/2026 3:30:00 PM", "25.03.2026, 16:30 +0100"),
        *("1774452600", "1774452600000", "1.7744526e9", "46106.6458333"),
        *("Wed Mar 25 08:30:00 PDT 2026", "2026/03/25 5:30:00 PM GMT+2"),
        "Wed Mar 25 2026 16:30:00 GMT+0100 (Central European Time)",
    ],
)
def test_parses_timestamp_formats(read_column, cell):
    assert read_column("date", [cell])["reviewed_at"] == [AFTERNOON]


def test_invalid_date_becomes_null_and_is_counted(read_column):
    invalid_dates = ["NA", "3 weeks", "March 5", "2026-02-30", "0001-01-01", "12", "13/13/2026"]
    result = read_column("date", ["2026-03-25", "", *invalid_dates])
    assert result["reviewed_at"] == [DAY] + [None] * 8
    assert "cannot be parsed: 7." in result.notes


def test_only_naive_timestamps_are_local_time(read_column):
    result = read_column("date", ["2026-03-25 15:30", "2026-03-25T16:30+01:00", "1774452600"])
    assert result["reviewed_at"] == [AFTERNOON] * 3
    assert result["local_time"] == [True, False, False]
    assert read_column("Date (UTC)", ["2026-03-25 15:30"])["local_time"] == [False]


def test_date_order_is_inferred_across_chunks(read_column):
    result = read_column("date", ["03/04/2026"] * CHUNK_ROWS + ["25/04/2026"])
    assert result.dates[0] == "2026-04-03"


def test_ambiguous_date_order_requires_flag_only_once(read_column):
    with pytest.raises(InputError, match=r"03/04/2026 on line 2 .* --dayfirst or --monthfirst"):
        read_column("date", ["03/04/2026"])
    first = read_column("date", ["03/04/2026"], dayfirst=False)
    assert first.dates == ["2026-03-04"]
    iso = read_column("date", ["2026-01-01"], previous=first)
    assert read_column("date", ["05/06/2026"], previous=iso).dates == ["2026-05-06"]


@pytest.mark.parametrize("cell", ["03.04.2026", "04 3, 2026"])
def test_separator_implies_date_order(read_column, cell):
    assert read_column("date", [cell]).dates == ["2026-04-03"]


def test_unambiguous_dates_override_stored_order_with_note(read_column):
    first = read_column("date", ["04/25/2026"])
    second = read_column("date", ["03/04/2026", "25/04/2026"], previous=first)
    assert second.dates == ["2026-04-03", "2026-04-25"]
    assert "unlike in earlier files" in second.notes


def test_mixed_date_orders_require_flag(read_column):
    with pytest.raises(InputError, match="--dayfirst"):
        read_column("date", ["25/04/2026", "04/26/2026"])
