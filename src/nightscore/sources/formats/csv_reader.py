"""Reads CSV, TSV, and plain text with one review per line."""

import csv
from collections.abc import Iterator
from contextlib import suppress

from nightscore.errors import InputError
from nightscore.sources.batching import create_batch_from_rows, resize_batches
from nightscore.sources.files.encoding import TextStream
from nightscore.sources.files.line_buffer import LineBuffer
from nightscore.sources.formats.csv_blocks import parse_regular_block
from nightscore.sources.formats.csv_dialect import Dialect, detect_dialect
from nightscore.sources.limits import CHUNK_ROWS, MAX_COLUMNS, MAX_REVIEW_BYTES, MAX_ROW_SIZE, MB
from nightscore.sources.raw_table import Batch, Cells, HeaderPredicate, RawTable, deduplicate_names
from nightscore.sources.schema import MalformedRow

_HEAD_SIZE = 1 << 17
_BLOCK_BYTES = 2 * MB
_MAX_SINGLE_LINE_READS = 1_000
# Added to a row's size for each of its lines, so that millions of short lines reach the limit.
_LINE_OVERHEAD = 8


def read_delimited(
    text: TextStream, suffix: str, delimiter: str | None, is_known_header: HeaderPredicate
) -> RawTable:
    """Detect the dialect of `text`, and open it as a raw table."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_SIZE))
    head = text.read(_HEAD_SIZE) + text.read_line()[:MAX_REVIEW_BYTES]
    dialect = detect_dialect(head, suffix, delimiter, is_known_header)
    parser = _RowParser(text.open_line_buffer(), dialect, deduplicate_names(dialect.header.names))
    is_table = dialect.column_count > 1
    notes = dialect.header.notes
    if dialect.uses_quotes and not is_table and not dialect.header.exists:
        notes = ["No header or delimiter was found, so each line is a review. See --delimiter."]
    table_format = "tsv" if dialect.delimiter == "\t" else "csv"
    return RawTable(
        table_format if is_table or dialect.uses_quotes else "text",
        resize_batches(parser.iter_batches()),
        encoding=text.encoding,
        delimiter=dialect.delimiter if is_table else None,
        has_header=dialect.header.exists,
        captions=dialect.header.captions,
        notes=notes,
    )


class _RowParser:
    """Parses irregular blocks row by row, so that a stray quote affects only its own row."""

    def __init__(self, line_buffer: LineBuffer, dialect: Dialect, names: list[str]) -> None:
        self._line_buffer = line_buffer
        self._dialect = dialect
        self._names = names
        self._line_number = dialect.skipped_line_count + 1
        self._row_lines: list[str] = []
        self._row_size = 0
        # The lines that were decoded, and the index of the next one to parse.
        self._lines: list[str] = []
        self._line_index = 0

    def iter_batches(self) -> Iterator[Batch]:
        """Yield the non-blank rows of each block, and then an empty batch."""
        line_buffer = self._line_buffer
        for _ in range(self._dialect.skipped_line_count):
            line_buffer.read_lines(1)
        while block := line_buffer.peek_block(_BLOCK_BYTES):
            # Only the row parser enforces `MAX_ROW_SIZE`.
            if len(block) < MAX_ROW_SIZE and (
                parsed := parse_regular_block(block, self._dialect, self._names, self._line_number)
            ):
                batch, byte_count, line_count = parsed
                line_buffer.skip_bytes(byte_count)
                self._line_number += line_count
                yield batch
                continue
            self._lines, self._line_index = line_buffer.read_lines(_BLOCK_BYTES), 0
            while self._line_index < len(self._lines):
                yield self._parse_decoded_rows()
        yield create_batch_from_rows(self._names, [], [], [])

    def _parse_decoded_rows(self) -> Batch:
        """Parse the decoded lines, until they are exhausted or a batch is full."""
        lines: list[int] = []
        rows: list[Cells] = []
        malformed: list[MalformedRow] = []
        size, end_line = 0, self._line_number + CHUNK_ROWS
        while size < _BLOCK_BYTES and self._line_number < end_line:
            self._parse_regular_rows(lines, rows, end_line)
            if self._line_index == len(self._lines):
                break
            if isinstance(row := self._parse_row(), MalformedRow):
                malformed.append(row)
            elif row:
                lines.append(self._line_number)
                rows.append(row)
            self._line_number += len(self._row_lines)
            size += self._row_size
        return create_batch_from_rows(self._names, lines, rows, malformed)

    def _parse_regular_rows(self, lines: list[int], rows: list[Cells], end_line: int) -> None:
        """Append to `lines` and `rows` up to the first irregular row, without a call for each."""
        dialect, first_line, start = self._dialect, self._line_number, self._line_index
        indices = range(start, min(len(self._lines), start + end_line - first_line))
        reader = dialect.create_reader(map(self._lines.__getitem__, indices))
        column_count = dialect.column_count
        allows_line_breaks = dialect.delimiter != "\t" and not dialect.uses_backslash_escapes
        line_count = 0
        with suppress(csv.Error):
            for cells in reader:
                if len(cells) != column_count or not (
                    allows_line_breaks or reader.line_num == line_count + 1
                ):
                    break
                lines.append(first_line + line_count)
                rows.append(cells)
                line_count = reader.line_num
        self._line_index += line_count
        self._line_number += line_count

    def _parse_row(self) -> Cells | MalformedRow:
        """Parse one row, which has no cells if it is blank, and set `_row_lines` to its lines."""
        self._row_lines, self._row_size = [], 0
        try:
            cells = next(self._dialect.create_reader(iter(self._read_line, "")), None)
        except csv.Error:
            cells = None
        if len(self._row_lines) > 1 and self._dialect.are_separate_rows(self._row_lines):
            cells = None
        if cells is not None and (aligned := self._dialect.align_cells(cells)) is not None:
            return aligned
        return self._recover_row(cells)

    def _read_line(self) -> str:
        if self._line_index == len(self._lines):
            # Arrow can take over again only if the decoded lines end with the row.
            min_size = 1 if len(self._row_lines) < _MAX_SINGLE_LINE_READS else self._row_size
            self._lines, self._line_index = self._line_buffer.read_lines(min_size), 0
            if not self._lines:
                return ""
        line = self._lines[self._line_index]
        self._line_index += 1
        self._row_lines.append(line)
        self._row_size += len(line) + _LINE_OVERHEAD
        if self._row_size > MAX_ROW_SIZE:
            raise csv.Error
        return line

    def _unread_lines(self, lines: list[str]) -> None:
        """Make the last `lines` that were read the next ones to parse."""
        if len(lines) <= self._line_index:
            self._line_index -= len(lines)
        else:
            self._lines, self._line_index = lines + self._lines[self._line_index :], 0

    def _recover_row(self, cells: list[str] | None) -> Cells | MalformedRow:
        """Reparse the current row with literal quotes, or return it as malformed.

        Args:
            cells: The row's cells if their count is wrong, or None if its quoting is invalid.
        """
        dialect, (first_line, *other_lines) = self._dialect, self._row_lines
        literal_cells = dialect.split_with_literal_quotes(first_line)
        is_single_column = dialect.column_count == 1
        # If the next line is a complete row, a stray quote has consumed the following rows.
        next_line = next((line for line in other_lines if line.strip()), None)
        has_stray_quote = next_line is not None and dialect.is_complete_row(next_line)
        is_recoverable = has_stray_quote and literal_cells and dialect.column_count > 1
        if self._row_size > MAX_ROW_SIZE and not is_recoverable:
            raise InputError(
                f"the row on line {self._line_number} exceeds the limit of "
                f"{MAX_ROW_SIZE // MB} MB, or has an unclosed quote."
            )
        if cells is None or has_stray_quote:
            self._unread_lines(other_lines)
            self._row_lines = [first_line]
        if cells is None or has_stray_quote or is_single_column:
            is_closed = first_line.count('"') % 2 == 0 or first_line.rstrip().endswith('"')
            is_literal = has_stray_quote or is_closed or is_single_column
            if literal_cells and len(self._row_lines) == 1 and is_literal:
                return literal_cells
            reason = "a quote is out of place"
        else:
            comparison = "more" if len(cells) > dialect.column_count else "fewer"
            reason = f"{comparison} fields than the other rows"
        raw = "".join(self._row_lines).rstrip("\r\n")
        is_split = cells and not has_stray_quote and len(cells) <= MAX_COLUMNS
        return MalformedRow(self._line_number, raw, reason, cells if is_split else None)
