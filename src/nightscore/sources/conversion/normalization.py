"""Normalizes the cells of a role, and replaces the markers of a missing value with null."""

import unicodedata
from collections.abc import Sequence
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.fields import FIELDS_BY_ROLE
from nightscore.sources.raw_table import (
    convert_distinct,
    is_blank,
    remove_nul,
    set_null_where,
)

# What databases and DataFrames write for a missing id. Many reviews would have the same one.
_NULL_ID_MARKERS = ["NULL", "null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N", "-"]
# Spreadsheet errors in several languages, and what database clients write for null.
_ERROR_MARKERS = [
    *("#N/A", "#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"),
    *("#CALC!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#NOM?", "#VALEUR!", "#NOMBRE!", "#¿NOMBRE?"),
    *("#¡VALOR!", "#¡REF!", "#N/D", "#NOME?", "#VALOR!", "#VALORE!", "#RIF!", "#NAAM?", "#WAARDE!"),
    *("#N/B", "#NAMN?", "#NAVN?", "#NAZWA?", "#NÁZEV?", "#AD?", "#YOK", "#ИМЯ?", "#ЗНАЧ!", "#Н/Д"),
    *("#ССЫЛКА!", "Err:508", "Err:509", "Err:510", "Err:511", "Err:520"),
    *(
        "NULL",
        "\\N",
        "(null)",
        "(NULL)",
        "<null>",
        "<NULL>",
        "[null]",
        "[NULL]",
        "<NA>",
        "NaN",
        "nan",
    ),
]
# A review may consist of one of these words, but no id, product or version does.
_MISSING_VALUE_WORDS = ["null", "Null", "None", "none", "nil", "undefined", "N/A", "n/a", "NaT"]
# Booking.com writes these for an unanswered half of a review.
_EMPTY_PART_MARKERS = ["No Negative", "No Positive"]
# Excel rounds a long id to this form, which gives different reviews the same id.
_ROUNDED_ID_PATTERN = r"^\d[.,]\d+[eE]\+\d\d$"


def normalize_column(role: str, cells: pa.Array) -> pa.Array:
    """Normalize the cells of `role`. Blank cells become null; text and titles are not trimmed."""
    cells = remove_nul(cells)
    if role not in ("text", "title"):
        cells = pc.utf8_trim_whitespace(cells)
        if role == "id":
            # pandas writes 12 as 12.0 if the column has a missing value.
            cells = pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
            cells = set_null_where(pc.is_in(cells, pa.array(_NULL_ID_MARKERS)), cells)
        elif role == "country":
            cells = pc.if_else(pc.equal(pc.binary_length(cells), 2), pc.ascii_upper(cells), cells)
        if (
            role != "id"
            and FIELDS_BY_ROLE[role].data_type == "string"
            and pc.string_is_ascii(cells).false_count
        ):
            # macOS writes é as two code points, which would create a second product or author.
            cells = convert_distinct(cells, partial(unicodedata.normalize, "NFC"), pa.string())
    return set_null_where(is_blank(cells), cells)


def remove_null_markers(role: str, cells: pa.Array) -> pa.Array:
    """Return normalized `cells` with null for each spreadsheet error and database null marker."""
    # An invalid date, rating or label is counted when it is converted.
    if FIELDS_BY_ROLE[role].data_type != "string":
        return cells
    markers = _ERROR_MARKERS if role in ("text", "title") else _ERROR_MARKERS + _MISSING_VALUE_WORDS
    return _remove_values(cells, markers)


def _remove_values(cells: pa.Array, values: list[str]) -> pa.Array:
    # Hashing only the short cells is several times faster.
    short_cells = pc.if_else(pc.less_equal(pc.binary_length(cells), 16), cells, None)
    return set_null_where(pc.is_in(pc.utf8_trim_whitespace(short_cells), pa.array(values)), cells)


def remove_rounded_ids(ids: pa.Array) -> pa.Array:
    """Return `ids` with null for each one that a spreadsheet rounded."""
    return set_null_where(pc.match_substring_regex(ids, _ROUNDED_ID_PATTERN), ids)


def join_text_parts(parts: Sequence[pa.Array]) -> pa.Array:
    """Join the normalized cells of several text columns into paragraphs, skipping null ones."""

    def join_pair(left: pa.Array, right: pa.Array) -> pa.Array:
        return pc.coalesce(pc.binary_join_element_wise(left, right, "\n\n"), left, right)

    return reduce(join_pair, (_remove_values(part, _EMPTY_PART_MARKERS) for part in parts))
