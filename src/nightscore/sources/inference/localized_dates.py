"""Parses dates in other languages, inside a phrase, or relative to another time.

The words come from dateparser's locale data. Its parser is used only for relative dates, because
it takes a millisecond for each value.
"""

import importlib
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any, NamedTuple

from nightscore.sources.vocabulary.folding import fold_words

_LANGUAGES = "en ar cs da de es fa fr id it ja ko nl pl pt ru sv tr uk vi zh zh-Hant".split()  # noqa: SIM905
_MONTH_KEYS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_PERSIAN_MONTHS = "فروردین اردیبهشت خرداد تیر مرداد شهریور مهر آبان آذر دی بهمن اسفند"
_PERSIAN_YEARS = range(1370, 1480)
# 1 Farvardin 1400.
_PERSIAN_REFERENCE_DATE = datetime(2021, 3, 21)

_YEAR = r"(?P<year>(?:19|20|13|14)\d\d)(?!\d)"
_DAY = r"(?<![\d:])(?P<day>\d\d?)(?:st|nd|rd|th|er|:[ae]|º|°|o|-?го)?"
_MONTH_NUMBER = r"(?P<month>\d\d?)"
_MONTH_NAME = r"(?<![^\W\d])(?P<name>[^\W\d_]{2,})\.?"
_GAP = r"[ ,،./-]*(?:(?:de|del|of|di|van) )?"
_VIETNAMESE_MONTH = rf"(?:tháng|thg) ?{_MONTH_NUMBER}[ ,/]+(?:năm )?{_YEAR}"
# Patterns with a day precede those without one.
_DATE_PATTERNS = (
    rf"(?<!\d){_YEAR} ?[-/.年년] ?{_MONTH_NUMBER} ?[-/.月월] ?{_DAY}(?!\d)",
    rf"{_DAY} {_VIETNAMESE_MONTH}",
    rf"{_DAY}{_GAP}{_MONTH_NAME}{_GAP}{_YEAR}",
    rf"{_MONTH_NAME} {_DAY}[ ,،]+{_YEAR}",
    rf"{_DAY}[-/]{_MONTH_NAME}[-/](?P<year>\d\d)(?!\d)",
    rf"(?<!\d){_YEAR}[ .-]+{_MONTH_NAME}[ -]+{_DAY}(?![\d:])",
    rf"^\D*{_YEAR} ?[-/.年년] ?{_MONTH_NUMBER}\D*$",
    rf"^\D*{_VIETNAMESE_MONTH}",
    rf"^\D*{_MONTH_NUMBER}[-/.]{_YEAR}\D*$",
    rf"^\D*?{_MONTH_NAME}{_GAP}{_YEAR}\D*$",
)
_TIME_PATTERN = re.compile(
    r"(?<![\d+])(\d\d?)(?:[:h.]|[時时시] ?)(\d\d)(?::(\d\d))?(?:\.\d+)?"
    r"(?:\D{0,5}?(?P<zone>[+-]\d\d?:?(?:\d\d)?\b|z\b|(?:utc|gmt)(?![+-])))?"
)
# The locale data has these words too, but a cell must be tested without loading it.
_AGO_PATTERN = re.compile(
    r"\b(ago|il y a|vor|hace|fa|há|atrás|geleden|sedan|siden|temu|před|назад|тому|önce|lalu|trước"
    r"|قبل|منذ|پیش)\b|前|전"
)
# The locale data lacks these forms of "one", which stores write for a single unit.
_ONE_PATTERN = re.compile(r"\b(un|uno|una|een|ett|et|en|bir|một|한|یک)\b'?|(?<!十)一|\bواحدة?\b")
# A caption or verb before a relative date, as in "Edited a year ago".
_CAPTION_PATTERN = re.compile(
    r"^(\D*:|edit\w+|updated|posted|reviewed|modifi\w+|publi\w+|bearbeitet|bewerkt|изменено) "
)
_MAX_SKIPPED_WORDS = 3


class LocalizedDate(NamedTuple):
    """A parsed date. `has_day` is false if only the month is known."""

    value: datetime
    has_day: bool


@cache
def _load_locales() -> list[dict[str, Any]]:
    package = "dateparser.data.date_translation_data"
    return [importlib.import_module(f"{package}.{language}").info for language in _LANGUAGES]


@cache
def _get_month_numbers() -> dict[str, int]:
    """Return the number of each month name. A name that has two meanings is left out."""
    pairs = {
        (fold_words(name), number)
        for locale in _load_locales()
        for number, key in enumerate(_MONTH_KEYS, 1)
        for name in locale[key]
    }
    pairs |= {(fold_words(name), n) for n, name in enumerate(_PERSIAN_MONTHS.split(), 1)}
    numbers = dict(pairs)
    ambiguous_names = {name for name, number in pairs if numbers[name] != number}
    return {name: number for name, number in numbers.items() if name not in ambiguous_names}


@cache
def _compile_date_patterns() -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in _DATE_PATTERNS]


@cache
def _compile_meridiem_pattern(key: str) -> re.Pattern[str]:
    # "am" and "em" are also prepositions, which precede the date and so are not searched.
    words = {re.escape(word.lower()) for locale in _load_locales() for word in locale[key]}
    words.add(rf"{key[0]}\. ?m\.")
    return re.compile(rf"(?<![^\W\d日])({'|'.join(sorted(words))})(?![^\W\d])")


def normalize_date_text(text: str) -> str:
    """Return `text` in lower case, with ASCII digits and without invisible formatting."""
    text = unicodedata.normalize("NFKC", text.replace("İ", "i")).lower()
    text = re.sub("[\u200e\u200f\u061c\u202a-\u202e\u064b-\u0652]", "", text)
    return re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)


def parse_localized_date(text: str) -> LocalizedDate | None:
    """Find a date with a year in the result of `normalize_date_text`.

    Raises:
        ValueError: The date does not exist.
    """
    for pattern in _compile_date_patterns():
        for match in pattern.finditer(text):
            parts = match.groupdict()
            name = parts.get("name")
            month = _get_month_numbers().get(fold_words(name)) if name else int(parts["month"])
            if month is None:
                continue
            year, day = int(parts["year"]), int(parts.get("day", 1))
            if year in _PERSIAN_YEARS:
                value = _convert_persian_date(year, month, day)
            else:
                value = datetime(year + 2000 if year < 100 else year, month, day)
            return LocalizedDate(add_localized_time(value, text[match.end() :]), "day" in parts)
    return None


def add_localized_time(day: datetime, text: str) -> datetime:
    """Return `day` with the time and UTC offset in `text`, which is what follows the date."""
    if not (match := _TIME_PATTERN.search(text)):
        return day
    hour = int(match[1])
    if hour <= 12 and not text.lstrip().startswith("em "):
        if _compile_meridiem_pattern("pm").search(text):
            hour = hour % 12 + 12
        elif hour == 12 and _compile_meridiem_pattern("am").search(text):
            hour = 0
    value = day.replace(hour=hour, minute=int(match[2]), second=int(match[3] or 0))
    if not (zone := match["zone"]):
        return value
    offset = re.sub(r"^([+-])(\d)(?!\d)", r"\g<1>0\2", zone) if zone[0] in "+-" else "Z"
    return datetime.fromisoformat(value.isoformat() + offset)


def _convert_persian_date(year: int, month: int, day: int) -> datetime:
    """Convert a Solar Hijri date, by the calendar's cycle of 8 leap years in 33."""

    def count_days(year: int) -> int:
        return 365 * year + (8 * year + 21) // 33

    if not (1 <= month <= 12 and 1 <= day <= 31):
        raise ValueError("The month or day is out of range.")
    day_of_year = 30 * (month - 1) + min(month - 1, 6) + day - 1
    return _PERSIAN_REFERENCE_DATE + timedelta(count_days(year) - count_days(1400) + day_of_year)


def has_ago_word(text: str) -> bool:
    """Return whether the result of `normalize_date_text` has a word such as "ago"."""
    return bool(_AGO_PATTERN.search(text))


@cache
def _get_relative_phrases() -> dict[str, str]:
    """Return the English form of each phrase such as "yesterday" and "last week"."""
    phrases = {
        fold_words(phrase): meaning
        for locale in _load_locales()
        for meaning, spellings in locale["relative-type"].items()
        if meaning.endswith("ago")
        for phrase in spellings
    }
    return phrases | {"just now": "0 second ago"}


@lru_cache(maxsize=4)
def _create_relative_parser(reference_time: datetime) -> Any:
    from dateparser.date import DateDataParser

    settings = {"RELATIVE_BASE": reference_time, "PARSERS": ["relative-time"], "TIMEZONE": "UTC"}
    return DateDataParser(_LANGUAGES, try_previous_locales=False, settings=settings)


@lru_cache(maxsize=4096)
def parse_relative_date(text: str, reference_time: datetime) -> datetime | None:
    """Count back from `reference_time`, which is in UTC, by a phrase such as "il y a 3 mois"."""
    parser = _create_relative_parser(reference_time.replace(tzinfo=None))
    for phrase in _iter_relative_phrases(text):
        if parsed := parser.get_date_data(phrase).date_obj:
            value: datetime = parsed.replace(tzinfo=reference_time.tzinfo)
            return value if value <= reference_time else None
    return None


def _iter_relative_phrases(text: str) -> Iterator[str]:
    """Yield `text`, its parts without words such as "Edited", and the same with a numeral."""
    text = _CAPTION_PATTERN.sub("", text)
    day_text = _TIME_PATTERN.split(text)[0]
    for phrase in (day_text, *day_text.split()[:1]):
        if meaning := _get_relative_phrases().get(fold_words(phrase)):
            yield meaning
    if not has_ago_word(text):
        return
    # A suffix such as "on Google" follows a word for "ago" that ends the phrase.
    phrases = [text, text[: max(match.end() for match in _AGO_PATTERN.finditer(text))]]
    for phrase in dict.fromkeys(phrases):
        if re.search(r"\d", phrase):
            words = phrase.split()
        else:
            yield phrase
            words = _ONE_PATTERN.sub(" 1 ", phrase).split()
            # "rok temu" and "منذ سنة" imply the numeral.
            if len(words) == 2 and "1" not in words:
                words.insert(int(has_ago_word(words[0])), "1")
        for start in range(_MAX_SKIPPED_WORDS + 1):
            remainder = " ".join(words[start:])
            # Skipping a number or the word for "ago" would change the meaning.
            if not has_ago_word(remainder) or re.search(r"\d", " ".join(words[:start])):
                break
            if re.search(r"\d", remainder):
                yield remainder
