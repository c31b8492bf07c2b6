"""Parses the date formats of exports. The order of day and month is inferred once per input."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from nightscore.errors import InputError
from nightscore.sources.inference.localized_dates import (
    add_localized_time,
    normalize_date_text,
    parse_localized_date,
    parse_relative_date,
)
from nightscore.sources.raw_table import convert_distinct
from nightscore.sources.schema import TIMESTAMP

# The only format with an ambiguous order. The expression is valid in both Python and Arrow.
_DAY_MONTH_REGEX = (
    r"^(?:[A-Za-z]+,? )?(?P<first>\d{1,2})(?P<separator>[./ -]) ?(?P<second>\d{1,2})"
    r"(?P<year_separator>[./, -]) ?(?P<year>\d{4}|\d{2})(?P<time>$|[ T,].*)"
)
_DAY_MONTH_PATTERN = re.compile(_DAY_MONTH_REGEX, re.ASCII)
# The same format after a phrase, such as "Publié le 03/04/2026".
_EMBEDDED_DAY_MONTH_REGEX = (
    r"^\D*(?P<first>\d{1,2})(?P<separator>[./ -]) ?(?P<second>\d{1,2})"
    r"(?P<year_separator>[./, -]) ?(?P<year>\d{4}|\d{2})(?P<time>$|[^\d:].*)"
)
_EMBEDDED_DAY_MONTH_PATTERN = re.compile(_EMBEDDED_DAY_MONTH_REGEX)
# A year and a month, in a spelling that `parse_date` accepts.
_MONTH_ONLY_PATTERN = re.compile(r"\D*\d{4}(\D{1,2}\d\d?)?\D*")
# No locale writes month.day.year, and none writes "day month, year".
_DAYFIRST_BY_YEAR_SEPARATOR = {".": True, ",": False}
_NUMBER_PATTERN = re.compile(r"\d+([.,]\d+)?([eE]\+?\d{1,2})?")
# The year comes first, or the month is a word.
_UNAMBIGUOUS_PATTERN = re.compile(r"\d{4}[./ -]+\d|.*[A-Za-z]{3}")
_TIME_PATTERN = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d))?(?: ?([AP])M)?", re.IGNORECASE)
# "Reviewed in Spain on", a zone name in brackets, and the "GMT" of GMT+2, which dateutil inverts.
_IGNORED_TEXT_PATTERN = re.compile(
    r"^[A-Za-z ]+ on |^(Reviewed|Posted):? | \(.*\)$|(GMT|UTC)(?=[+-]\d)"
)
_UTC_OFFSET_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_UTC_OFFSET_HOURS |= {"PDT": -7, "CET": 1, "CEST": 2, "BST": 1, "JST": 9}

_MIN_YEAR = 1900
# One day before `datetime.max`, so that conversion to any time zone succeeds.
_MAX_DATETIME = datetime(9999, 12, 31, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_MICROSECOND = timedelta(microseconds=1)
_ORDER_HINT = "Pass --dayfirst or --monthfirst."
_MAX_DATE_LENGTH = 100


class DateKind(IntEnum):
    """The parser that read a date."""

    STANDARD = 0
    LOCALIZED = 1
    RELATIVE = 2


class ParsedDates(NamedTuple):
    """The dates of a column. Each array is null where the cell is not a date.

    Attributes:
        timestamps: The dates. A naive one is taken as UTC.
        is_naive: Whether the date has no time zone.
        is_approximate: Whether the date is relative, or has no day.
        kinds: The `DateKind` of each date.
    """

    timestamps: pa.Array
    is_naive: pa.Array
    is_approximate: pa.Array
    kinds: pa.Array


def parse_date(text: str, dayfirst: bool = False) -> datetime | None:
    """Parse a numeric or English date, or return None. It is naive unless the cell has a zone.

    Stored signatures and keys depend on the result. New spellings belong in `parse_any_date`.
    """
    try:
        if text[4:5] == "-" and text[7:8] == "-":
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    if len(text) > _MAX_DATE_LENGTH:
        return None
    try:
        parsed = _parse_non_iso_date(unicodedata.normalize("NFKC", text), dayfirst)
        # A UTC offset of a day or more raises only when it is used, as `isoformat` does.
        return parsed if parsed and parsed.year >= _MIN_YEAR and parsed.isoformat() else None
    except ValueError, ArithmeticError:
        return None


def _parse_non_iso_date(text: str, dayfirst: bool) -> datetime | None:
    if _NUMBER_PATTERN.fullmatch(text):
        return _parse_numeric_date(float(text.replace(",", ".")))
    if match := _DAY_MONTH_PATTERN.match(text):
        return _add_time_of_day(_create_day(match, dayfirst), match["time"].strip(" T,"))
    text = re.sub("[年月]", "-", _IGNORED_TEXT_PATTERN.sub("", text)).replace("日", " ").strip()
    # dateutil would guess the order of day and month.
    if not _UNAMBIGUOUS_PATTERN.match(text) or re.search(r"(?<![\d./-])\d\d?[./]\d\d?[./]\d", text):
        return None
    # A missing year defaults to one below `_MIN_YEAR`, so that the date is discarded.
    return _parse_with_dateutil(text, default=datetime(4, 1, 1))


def _create_day(match: re.Match[str], dayfirst: bool) -> datetime:
    first, second, year = int(match["first"]), int(match["second"]), int(match["year"])
    if year < 100:
        year += 2000 if year < 69 else 1900
    return datetime(year, second, first) if dayfirst else datetime(year, first, second)


def _add_time_of_day(day: datetime, time_text: str) -> datetime:
    if not time_text:
        return day
    if not (match := _TIME_PATTERN.fullmatch(time_text)):
        time_text = _IGNORED_TEXT_PATTERN.sub("", time_text)
        return _parse_with_dateutil(f"{day:%Y-%m-%d} {time_text}", default=day)
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + (12 if match[4] in "pP" else 0)
    return day.replace(hour=hour, minute=int(match[2]), second=int(match[3] or 0))


def _parse_with_dateutil(text: str, default: datetime) -> datetime:
    parsed: datetime = parser.parse(text, default=default, tzinfos=_get_utc_offset_seconds)
    return parsed


def _get_utc_offset_seconds(zone_name: str | None, offset: int | None) -> int | None:
    if offset is None and zone_name in _UTC_OFFSET_HOURS:
        return _UTC_OFFSET_HOURS[zone_name] * 3600
    return offset


def _parse_numeric_date(number: float) -> datetime | None:
    if 20_000 <= number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for digit_count, date_format in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
        if _MIN_YEAR <= number / 10 ** (digit_count - 4) < 2100:
            return datetime.strptime(f"{number:.0f}", date_format)
    # Unix time in seconds, milliseconds, microseconds or nanoseconds, from 1980 to 2100.
    for units_per_second in (1, 10**3, 10**6, 10**9):
        if 3.2e8 <= number / units_per_second < 4.1e9:
            return _UNIX_EPOCH + timedelta(microseconds=round(number * (10**6 / units_per_second)))
    return None


def parse_any_date(
    text: str, dayfirst: bool, reference_time: datetime | None
) -> tuple[datetime, bool, DateKind] | None:
    """Return the date in a cell, whether it is approximate, and the parser that read it.

    A relative date counts back from `reference_time`, and is not parsed if that is None.
    """
    if (parsed := parse_date(text, dayfirst)) and parsed.year >= _MIN_YEAR:
        has_no_day = parsed.day == 1 and _MONTH_ONLY_PATTERN.fullmatch(text)
        return parsed, bool(has_no_day), DateKind.STANDARD
    if len(text) > _MAX_DATE_LENGTH:
        return None
    text = normalize_date_text(text)
    with suppress(ValueError, ArithmeticError):
        if match := _EMBEDDED_DAY_MONTH_PATTERN.match(text):
            parsed = add_localized_time(_create_day(match, dayfirst), match["time"])
            return parsed, False, DateKind.LOCALIZED
        if localized := parse_localized_date(text):
            return localized.value, not localized.has_day, DateKind.LOCALIZED
        if reference_time and (parsed := parse_relative_date(text, reference_time)):
            return parsed, True, DateKind.RELATIVE
    return None


def parse_dates(cells: pa.Array, dayfirst: bool, reference_time: datetime) -> ParsedDates:
    """Parse each cell as `parse_any_date` does."""
    if iso_dates := _cast_iso_dates(cells):
        return iso_dates

    def parse_cell(text: str) -> tuple[int, bool, bool, int] | None:
        if not (result := parse_any_date(text, dayfirst, reference_time)):
            return None
        parsed, is_approximate, kind = result
        aware = parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        if parsed.year < _MIN_YEAR or aware >= _MAX_DATETIME:
            return None
        return (aware - _UNIX_EPOCH) // _MICROSECOND, parsed.tzinfo is None, is_approximate, kind

    field_types = (TIMESTAMP, pa.bool_(), pa.bool_(), pa.int8())
    result_type = pa.struct(zip(ParsedDates._fields, field_types, strict=True))
    return ParsedDates(*convert_distinct(cells, parse_cell, result_type).flatten())


def _cast_iso_dates(cells: pa.Array) -> ParsedDates | None:
    """Parse in Arrow if all cells are ISO 8601, and either all or none of them have a zone."""
    if pc.match_substring_regex(cells, r"^(19|20)\d\d-\d\d-\d\d").false_count:
        return None
    for timestamp_type in (pa.timestamp("us"), TIMESTAMP):
        with suppress(pa.ArrowInvalid):
            timestamps = cells.cast(timestamp_type).cast(TIMESTAMP)
            constants = (timestamp_type.tz is None, False, pa.scalar(DateKind.STANDARD, pa.int8()))
            is_valid = cells.is_valid()
            return ParsedDates(timestamps, *(pc.if_else(is_valid, c, None) for c in constants))
    return None


class DateOrderDetector:
    """Collects the evidence in an input's dates for whether the day or the month comes first."""

    def __init__(self) -> None:
        # The number of dates that are valid only with the day first (True) or month first (False).
        self._unambiguous_counts: Counter[bool] = Counter()
        # The order that the separators of the ambiguous dates imply. None means either.
        self._implied_orders: set[bool | None] = set()
        self._ambiguous_example = ""

    def add_cells(self, cells: pa.Array, lines: pa.Array) -> None:
        """Record the dates in `cells`, whose line numbers are `lines`."""
        parts = pc.extract_regex(cells, _EMBEDDED_DAY_MONTH_REGEX)
        if parts.null_count == len(parts):
            return
        lines, parts = lines.filter(parts.is_valid()), parts.drop_null()
        first, second = (parts.field(name).cast(pa.int8()) for name in ("first", "second"))
        for dayfirst, day, month in ((True, first, second), (False, second, first)):
            is_day = pc.and_(pc.greater(day, 12), pc.less_equal(day, 31))
            is_unambiguous = pc.and_(is_day, pc.less_equal(month, 12))
            self._unambiguous_counts[dayfirst] += is_unambiguous.true_count
        is_ambiguous = pc.and_(
            pc.less_equal(pc.max_element_wise(first, second), 12), pc.not_equal(first, second)
        )
        separators = parts.field("year_separator").filter(is_ambiguous).unique().to_pylist()
        self._implied_orders.update(map(_DAYFIRST_BY_YEAR_SEPARATOR.get, separators))
        if separators and not self._ambiguous_example:
            groups = parts.filter(is_ambiguous)[0].as_py()
            date_text = "{first}{separator}{second}{year_separator}{year}".format_map(groups)
            self._ambiguous_example = f"{date_text} on line {lines.filter(is_ambiguous)[0]}"

    def infer_dayfirst(
        self, explicit_dayfirst: bool | None, previous_dayfirst: bool | None, notes: list[str]
    ) -> bool | None:
        """Return whether the day comes first, or None if no date depends on the order.

        In order of precedence: `explicit_dayfirst`, unambiguous dates, `previous_dayfirst`, and
        the separators.

        Raises:
            InputError: The dates use both orders, or nothing determines the order.
        """
        counts = self._unambiguous_counts
        observed = counts[True] > counts[False] if counts.total() else None
        if explicit_dayfirst is not None:
            if observed not in (None, explicit_dayfirst):
                notes.append(
                    f"Dates were parsed {format_date_order(explicit_dayfirst)} as specified, "
                    f"but appear to be {format_date_order(not explicit_dayfirst)}."
                )
            return explicit_dayfirst
        if min(counts[True], counts[False]) > counts.total() / 4:
            raise InputError(
                f"the date order is mixed: {counts[True]:,} day first and {counts[False]:,} month "
                f"first. {_ORDER_HINT}"
            )
        if observed is not None:
            if previous_dayfirst not in (None, observed):
                notes.append(f"Dates are {format_date_order(observed)}, unlike in earlier files.")
            return observed
        if previous_dayfirst is not None or not self._implied_orders:
            return previous_dayfirst
        if self._implied_orders in ({True}, {False}):
            return next(iter(self._implied_orders))
        raise InputError(
            f"the date {self._ambiguous_example} could be day first or month first. {_ORDER_HINT}"
        )


def format_date_order(dayfirst: bool) -> str:
    """Return "day first" or "month first"."""
    return "day first" if dayfirst else "month first"
