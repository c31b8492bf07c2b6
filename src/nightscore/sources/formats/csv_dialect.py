"""Detects the delimiter, quoting and header of a text file from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from nightscore.errors import InputError
from nightscore.sources.files.encoding import split_lines
from nightscore.sources.inference.column_profile import has_min_match_ratio, is_typed_value
from nightscore.sources.inference.headers import SAMPLE_ROW_COUNT, Header, find_header
from nightscore.sources.limits import MAX_COLUMNS
from nightscore.sources.raw_table import HeaderPredicate

if TYPE_CHECKING:
    from _csv import Reader

# Compared lexicographically. An empty score means that the delimiter does not fit.
type Score = tuple[float, ...]

_DELIMITERS = "\t,;|"
_DELIMITERS_BY_NAME = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_TEXT_SUFFIXES = ("", ".txt", ".text")
_DOCUMENT_SUFFIXES = (".md", ".html", ".xml", ".log", ".sql")
SUPPORTED_FORMATS_HINT = "Use CSV, JSON, XML, Parquet, xlsx, or .txt with one review per line."


@dataclass(frozen=True)
class Dialect:
    """The syntax and header of a delimited file."""

    delimiter: str
    header: Header
    uses_quotes: bool = True
    uses_backslash_escapes: bool = False
    has_space_after_delimiter: bool = False
    # The number of lines before the first data row.
    skipped_line_count: int = 0

    @property
    def column_count(self) -> int:
        """The number of columns in the table."""
        return len(self.header.names)

    def create_reader(self, lines: Iterable[str], strict: bool = True) -> Reader:
        """Return a `csv.reader` over `lines`."""
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.uses_quotes else csv.QUOTE_NONE,
            escapechar="\\" if self.uses_backslash_escapes else None,
            skipinitialspace=self.has_space_after_delimiter,
            strict=strict,
        )

    def align_cells(self, cells: list[str]) -> list[str] | None:
        """Pad or trim the empty trailing cells of a row to `column_count`.

        Returns an empty list for a blank line, and None if the field count is wrong.
        """
        column_count = len(self.header.names)
        if len(cells) == column_count:
            return cells
        if not "".join(cells).strip():
            return []
        if len(cells) > column_count:
            has_extra_field = column_count == 1 or "".join(cells[column_count:]).strip()
            return None if has_extra_field else cells[:column_count]
        is_complete = self.header.exists and not any(self.header.names[len(cells) :])
        return cells + [""] * (column_count - len(cells)) if is_complete else None

    def split_with_literal_quotes(self, line: str) -> list[str] | None:
        """Split and align `line`, treating quotes as text unless they enclose a whole cell."""
        line = line.rstrip("\r\n")
        if self.column_count == 1:
            return [line]
        cells = line.split(self.delimiter, MAX_COLUMNS)
        return self.align_cells([re.sub(r'^"(.*)"\s*$', r"\1", cell) for cell in cells])

    def is_complete_row(self, line: str) -> bool:
        """Return whether `line` alone has the right number of fields."""
        cells = next(self.create_reader([line], strict=False), [])
        return bool(self.align_cells(cells) or self.split_with_literal_quotes(line))

    def are_separate_rows(self, lines: list[str]) -> bool:
        """Return whether the `lines` of one parsed row are rows that two stray quotes enclose.

        This applies only to TSV, because review text contains commas but not tabs.
        """
        tab_count = self.column_count - 1
        if self.delimiter != "\t" or any(line.count("\t") != tab_count for line in lines):
            return False
        row_types = {tuple(map(is_typed_value, line.strip("\r\n").split("\t"))) for line in lines}
        return len(row_types) == 1 and (len(lines) > 2 or any(*row_types))


def detect_dialect(
    head: str, suffix: str, explicit_delimiter: str | None, is_known_header: HeaderPredicate
) -> Dialect:
    """Detect the dialect of a file from its `head` and its file name `suffix`.

    Raises:
        InputError: `explicit_delimiter` is invalid, or the file is neither a table nor plain text.
    """
    lines = split_lines(head)
    directive_line_count = 0
    # Excel's directive for the delimiter.
    if match := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        explicit_delimiter, directive_line_count = explicit_delimiter or match[1], 1
    lines = lines[directive_line_count:]
    delimiters = [_parse_delimiter(explicit_delimiter)] if explicit_delimiter else _DELIMITERS
    candidates = [
        _score_delimiter(lines, delimiter, suffix, is_known_header) for delimiter in delimiters
    ]
    score, dialect = max(candidates, key=lambda candidate: candidate[0])
    if dialect.column_count == 1 or not (score or explicit_delimiter):
        dialect = _create_single_column_dialect(lines, suffix, is_known_header)
    is_table = (
        explicit_delimiter
        or dialect.header.role_count
        or (dialect.column_count > 1 and suffix not in _DOCUMENT_SUFFIXES)
    )
    if not is_table and suffix not in _TABLE_SUFFIXES + _TEXT_SUFFIXES:
        raise InputError(f"{suffix} is not a supported format. {SUPPORTED_FORMATS_HINT}")
    return replace(dialect, skipped_line_count=dialect.skipped_line_count + directive_line_count)


def _parse_delimiter(option: str) -> str:
    delimiter = _DELIMITERS_BY_NAME.get(option.lower(), option)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(
            "--delimiter must be `tab`, or one character other than a quote or line break; "
            f"received {option!r}."
        )
    return delimiter


def _score_delimiter(
    lines: list[str], delimiter: str, suffix: str, is_known_header: HeaderPredicate
) -> tuple[Score, Dialect]:
    """Parse `lines` with `delimiter`, and score how well the result forms a table."""
    dialect, rows = _detect_header(_detect_quoting(lines, delimiter), lines, is_known_header)
    header = dialect.header
    aligned_rows = [cells for row in rows if (cells := dialect.align_cells(row))]
    aligned_ratio = len(aligned_rows) / len(rows) if rows else 1
    if dialect.column_count == 1:
        # A single name before a blank line, or with another delimiter, may be a table's title.
        is_title = not "".join(lines[dialect.skipped_line_count :][:1]).strip()
        is_title |= any(other in header.names[0] for other in _DELIMITERS)
        return ((header.role_count, 0) if header.role_count and not is_title else ()), dialect
    columns = (
        [cell.strip() for cell in column if cell] for column in zip(*aligned_rows, strict=True)
    )
    # Sentences contain commas too, so a table needs further evidence.
    is_table = (
        delimiter in "\t|"
        or any(has_min_match_ratio(column, is_typed_value, 0.8) for column in columns)
        or (header.exists and not any(f"{delimiter} " in line for line in lines[:1]))
        or (suffix in _TABLE_SUFFIXES and any(f'{delimiter}"' in line for line in lines[:3]))
    )
    if header.role_count or (is_table and aligned_ratio >= 0.6):
        return (header.role_count, aligned_ratio, header.exists, delimiter == "\t"), dialect
    return (), dialect


def _detect_header(
    dialect: Dialect, lines: list[str], is_known_header: HeaderPredicate
) -> tuple[Dialect, list[list[str]]]:
    """Return `dialect` with its header set, and the non-blank data rows of the sample."""
    rows, line_offsets = [], [0]
    reader = dialect.create_reader(lines, strict=False)
    with suppress(csv.Error):
        for row in islice(reader, SAMPLE_ROW_COUNT):
            rows.append(row[: MAX_COLUMNS + 1])
            line_offsets.append(reader.line_num)
    header = find_header(rows, is_known_header)
    data_rows = [row for row in rows[header.data_start_index :] if "".join(row).strip()]
    skipped_line_count = line_offsets[header.data_start_index]
    return replace(dialect, header=header, skipped_line_count=skipped_line_count), data_rows


def _detect_quoting(lines: list[str], delimiter: str) -> Dialect:
    head, escaped_delimiter = "".join(lines), re.escape(delimiter)
    has_space = _has_space_after_delimiter(lines, delimiter)
    dialect = Dialect(delimiter, Header([], 0), has_space_after_delimiter=has_space)

    def count_stray_quotes(content_pattern: str) -> int:
        non_boundary = rf"[^{escaped_delimiter}\r\n]"
        # `head` may end inside a field.
        quoted_field = rf'(?<!{non_boundary}) ?"{content_pattern}(?:"(?!{non_boundary})|\Z)'
        return re.sub(quoted_field, "", head, flags=re.DOTALL).count('"')

    if not (stray_quote_count := count_stray_quotes('(?:[^"]++|"")*+')):
        return dialect
    if '\\"' in head and count_stray_quotes(r'(?:[^"\\]++|\\.)*+') < stray_quote_count / 2:
        return replace(dialect, uses_backslash_escapes=True)
    # Most TSV writers never quote, so a quote in their output is a literal character.
    tab_counts = Counter(line.count("\t") for line in lines if line.strip())
    is_rectangular = max(tab_counts.values()) >= 0.99 * tab_counts.total()
    if delimiter == "\t" and is_rectangular and stray_quote_count > head.count('"') / 5:
        return replace(dialect, uses_quotes=False)
    return dialect


def _has_space_after_delimiter(lines: list[str], delimiter: str) -> bool:
    if delimiter == " ":
        return False
    delimited_lines = [line for line in lines[:SAMPLE_ROW_COUNT] if delimiter in line]
    unquoted_text = re.sub('"[^"]*"', "", "".join(delimited_lines))
    escaped_delimiter = re.escape(delimiter)
    lacks_space = re.search(rf"{escaped_delimiter}[^ {escaped_delimiter}\r\n]", unquoted_text)
    return not lacks_space and f"{delimiter} " in unquoted_text.partition("\n")[0]


def _create_single_column_dialect(
    lines: list[str], suffix: str, is_known_header: HeaderPredicate
) -> Dialect:
    # Text does not contain the unit separator, so each line is one cell.
    dialect = Dialect("\x1f", Header([], 0), uses_quotes=suffix in _TABLE_SUFFIXES)
    dialect, _ = _detect_header(dialect, lines, is_known_header)
    if not dialect.uses_quotes and not dialect.header.role_count:
        return replace(dialect, header=Header([""], 0), skipped_line_count=0)
    return replace(dialect, header=replace(dialect.header, names=dialect.header.names[:1] or [""]))
