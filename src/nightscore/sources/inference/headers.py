"""Finds the header among the first rows of a table, below any title or export metadata."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from nightscore.sources.inference.column_aliases import get_exact_role, get_likely_role, is_question
from nightscore.sources.inference.column_profile import (
    get_mean_word_count,
    has_min_match_ratio,
    is_date,
    is_number,
    is_typed_value,
)
from nightscore.sources.raw_table import HeaderPredicate, deduplicate_names
from nightscore.sources.vocabulary.folding import get_name_key

type Row = Sequence[str]

SAMPLE_ROW_COUNT = 100
_MAX_CANDIDATE_ROWS = 30
_MAX_NAME_LENGTH = 150
# snake_case, Title Case, or a question.
_COLUMN_NAME_PATTERN = re.compile(r"\w+_\w+|[A-Z]\w+( [A-Z]\w+){1,2}|.*\?")


@dataclass(frozen=True)
class Header:
    """The column names of a table, and the position of its data.

    Attributes:
        names: The column names, or empty strings if the table has no header.
        data_start_index: The index of the first data row.
        role_count: The number of roles that the names indicate.
        preamble_row_count: The number of non-blank rows above the header.
        second_row: The second row of a survey's header, which has its questions.
    """

    names: list[str]
    data_start_index: int
    role_count: int = 0
    preamble_row_count: int = 0
    second_row: Row = ()

    @property
    def captions(self) -> dict[str, str]:
        """The text of `second_row` for each column whose name indicates no role."""
        pairs = zip(deduplicate_names(self.names), self.second_row, strict=False)
        return {
            name: " ".join(caption.split())
            for name, caption in pairs
            if caption.strip() and not (get_likely_role(name) or is_question(name))
        }

    @property
    def notes(self) -> list[str]:
        """A warning about skipped rows, if there are any."""
        count = self.preamble_row_count
        return [f"Lines skipped above the header: {count}."] if count else []

    @property
    def exists(self) -> bool:
        """Whether the table has a header row."""
        return any(self.names)


def find_header(rows: Sequence[Row], is_known_header: HeaderPredicate) -> Header:
    """Find the header in the first `rows` of a table. A row is skipped only above a header."""
    non_blank_rows = {
        index: cells
        for index, row in enumerate(rows)
        if any(cells := [cell.strip() for cell in row])
    }
    if not non_blank_rows:
        return Header([], len(rows))
    # Preamble rows have fewer non-empty cells than table rows.
    cell_counts = {index: _count_non_empty(row) for index, row in non_blank_rows.items()}
    threshold = _get_mode(list(cell_counts.values())) / 2
    table_start = next(index for index, count in cell_counts.items() if count > threshold)
    best_index = table_start
    for index in list(non_blank_rows)[:_MAX_CANDIDATE_ROWS]:
        if (
            (cell_counts[index] > threshold or index < table_start)
            and _is_header_position(index, table_start, non_blank_rows)
            and _is_better_header(non_blank_rows[index], non_blank_rows[best_index])
        ):
            best_index = index
    names = non_blank_rows[best_index]
    roles = _get_header_roles(names)
    data_rows = [row for index, row in non_blank_rows.items() if index > best_index]
    if roles or is_known_header(names) or _differs_from_data(names, data_rows):
        extra_row_count = _count_survey_header_rows(names, rows[best_index + 1 :])
        return Header(
            names,
            data_start_index=best_index + 1 + extra_row_count,
            role_count=len(roles),
            preamble_row_count=list(non_blank_rows).index(best_index),
            second_row=rows[best_index + 1] if extra_row_count else (),
        )
    return Header([""] * _get_mode([len(row) for row in non_blank_rows.values()]), 0)


def _get_mode(values: list[int]) -> int:
    """Return the most frequent value, and the largest of those in a tie."""
    return max(Counter(values).items(), key=lambda item: (item[1], item[0]))[0]


def _count_non_empty(row: Row) -> int:
    return sum(map(bool, row))


def _get_exact_roles(row: Row) -> set[str]:
    names = (cell for cell in row if 0 < len(cell) <= _MAX_NAME_LENGTH)
    return {role for name in names if (role := get_exact_role(name))}


def _get_header_roles(row: Row) -> set[str]:
    """Return the roles that `row` indicates as a header, or none if it appears to be data."""
    if not (exact_roles := _get_exact_roles(row)):
        return set()
    roles = {role for cell in row if (role := get_likely_role(cell[:_MAX_NAME_LENGTH]))}
    # Review text can contain "reviews" and "stars" too, so pattern matches alone are not enough.
    has_values = any(is_number(cell) or is_date(cell) for cell in row)
    return roles if "text" in exact_roles or (len(roles) > 1 and not has_values) else set()


def _is_header_position(index: int, table_start: int, non_blank_rows: dict[int, list[str]]) -> bool:
    """Return whether the row at `index` can be a header, given the blank rows around it.

    A single cell such as "Reviews" can be a header, a title or a review.
    """
    row = non_blank_rows[index]
    if _count_non_empty(row) > 1:
        return True
    if index < table_start:
        return len(row) == 1 and index + 1 in non_blank_rows
    return index < 8 and index - 1 not in non_blank_rows and index + 1 in non_blank_rows


def _is_better_header(row: Row, best_row: Row) -> bool:
    roles, best_roles = _get_header_roles(row), _get_header_roles(best_row)
    if "text" not in roles:
        return False
    # A row that is no wider than `best_row` may be data, with "review" in a category column.
    if 1 < _count_non_empty(row) <= _count_non_empty(best_row):
        return len(_get_exact_roles(row)) > max(len(_get_exact_roles(best_row)), 1)
    return len(roles) >= len(best_roles) + ("text" in best_roles)


def _differs_from_data(row: Row, data_rows: list[list[str]]) -> bool:
    """Return whether a row of unrecognized names differs in type from `data_rows`."""
    if any(is_typed_value(cell) or len(cell) > _MAX_NAME_LENGTH for cell in row if cell):
        return False
    if len(row) == 1:
        return get_likely_role(row[0]) == "text" and bool(_COLUMN_NAME_PATTERN.fullmatch(row[0]))
    columns = [
        [cells[index] for cells in data_rows if index < len(cells) and cells[index]]
        for index, name in enumerate(row)
        if name
    ]
    typed_names = [
        name
        for name, values in zip(filter(None, row), columns, strict=True)
        # The first value may be a second header row.
        if has_min_match_ratio(values[1:] if len(values) > 2 else values, is_typed_value, 0.8)
    ]
    if any(is_question(name) or get_likely_role(name) for name in typed_names):
        return True
    # A survey may have only open questions. A single question may be a review.
    if sum(map(is_question, row)) > 1 and not any(map(is_question, chain(*data_rows[:1]))):
        return True
    has_sentence = any(len(cell.split()) > 4 and not cell.endswith("?") for cell in row)
    if has_sentence and not any(map(get_exact_role, row)):
        return False
    if typed_names:
        return True
    has_short_names = all(len(cell.split()) <= 2 for cell in row)
    return has_short_names and any(
        get_likely_role(name) or get_mean_word_count(values) >= 8
        for name, values in zip(filter(None, row), columns, strict=True)
    )


def _count_survey_header_rows(names: Row, following_rows: Sequence[Row]) -> int:
    """Return the number of extra header rows, of which survey tools write up to two."""
    for count, row in reversed(list(enumerate(following_rows[:2], 1))):
        if any(cell.startswith('{"ImportId"') or cell == "Open-Ended Response" for cell in row):
            return count
    if len(following_rows) < 2 or any(map(is_typed_value, following_rows[0])):
        return 0
    # A question, or a repetition of the name, above a column of numbers or dates is not data.
    columns = zip_longest(names, *following_rows, fillvalue="")
    return int(
        any(
            (is_question(cell) or get_exact_role(cell) or _is_variant_of_name(cell, name))
            and cell != name
            and has_min_match_ratio([value for value in values if value], is_typed_value, 0.8)
            for name, cell, *values in columns
        )
    )


def _is_variant_of_name(cell: str, name: str) -> bool:
    key = get_name_key(cell)
    return bool(key) and key in ("response", get_name_key(name))
