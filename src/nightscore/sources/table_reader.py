"""Reads an input with its own columns, for callers that do not convert it to reviews."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.errors import InputError
from nightscore.sources.conversion.normalization import (
    join_text_parts,
    normalize_column,
    remove_null_markers,
)
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.files.inputs import Input
from nightscore.sources.formats.detection import open_table
from nightscore.sources.formats.json_cells import expand_json_column, find_json_column
from nightscore.sources.inference.column_profile import Samples, sample_columns
from nightscore.sources.inference.roles.mapping import map_columns
from nightscore.sources.options import ReadOptions
from nightscore.sources.raw_table import Batch, RawTable, check_column_count, get_column, remove_nul
from nightscore.sources.row_filters import filter_review_batches


@dataclass(frozen=True)
class SampledTable:
    """The rows of a table that are reviews, and a sample of each column.

    Attributes:
        batches: The rows, with the keys of `json_column` as further columns.
        samples: The sample of each column of `batches` but `json_column`.
        raw_samples: The sample of each of the table's own columns.
        json_column: The column that holds each whole review as a JSON object, if there is one.
        has_rows: Whether the first batch has a row.
    """

    batches: Iterator[Batch]
    samples: Samples
    raw_samples: Samples
    json_column: str | None
    has_rows: bool


def sample_table(table: RawTable, options: ReadOptions) -> SampledTable:
    """Read the first batch of `table`, and sample its columns."""
    batches = filter_review_batches(table)
    first_batch = next(batches)
    samples = raw_samples = sample_columns(first_batch.cells)
    if json_column := find_json_column(raw_samples, options.list_explicit_names()):
        batches = (expand_json_column(batch, json_column) for batch in batches)
        first_batch = expand_json_column(first_batch, json_column)
        samples = dict(sample_columns(first_batch.cells))
        del samples[json_column]
    has_rows = len(first_batch.lines) > 0
    return SampledTable(chain([first_batch], batches), samples, raw_samples, json_column, has_rows)


@dataclass(frozen=True)
class TextTable:
    """An input that is streamed row for row, with its text, title and product columns identified.

    Attributes:
        row_count: The number of rows, including those that cannot be parsed.
        notes: Warnings for the user. They contain no review text.
    """

    input: Input
    options: ReadOptions
    column_names: list[str]
    text_columns: list[str]
    json_column: str | None
    title_column: str | None
    product_column: str | None
    row_count: int
    notes: list[str]

    def iter_batches(self) -> Iterator[pa.Table]:
        """Yield every row in input order, as one or more tables of `column_names` as strings.

        A row that cannot be parsed keeps its position, with null in every column.
        """
        with translate_read_errors(self.input.name), open_table(self.input, self.options) as table:
            for batch in _expand_batches(table.batches, self.json_column):
                rows = _select_columns(batch, self.column_names)
                yield rows.take(_get_row_indices(batch)) if batch.malformed else rows

    def select_reviews(self, batch: pa.Table) -> pa.Table:
        """Return the text, title and product of a batch, normalized as ingestion does."""

        def read_column(role: str, name: str | None) -> pa.Array:
            if name is None:
                return pa.nulls(len(batch), pa.string())
            return remove_null_markers(role, normalize_column(role, batch[name].combine_chunks()))

        parts = [read_column("text", name) for name in self.text_columns]
        return pa.table(
            {
                "text": join_text_parts(parts) if len(parts) > 1 else parts[0],
                "title": read_column("title", self.title_column),
                "product": read_column("product", self.product_column),
            }
        )


def _expand_batches(batches: Iterator[Batch], json_column: str | None) -> Iterator[Batch]:
    return (expand_json_column(batch, json_column) if json_column else batch for batch in batches)


def open_text_table(input: Input, options: ReadOptions) -> TextTable:
    """Scan the whole input, and map its columns as `open_reviews` does.

    The scan finds the JSON keys that only later records have, and raises any read error before
    the caller has written output.

    Raises:
        ReadError: The input cannot be read, or has no text column.
    """
    with translate_read_errors(input.name), open_table(input, options) as table:
        notes = list(table.notes)
        first_batch = next(table.batches)
        if table.encoding:
            table.encoding.check_confidence()
        sampled = sample_table(replace(table, batches=iter([first_batch])), options)
        roles = map_columns(table, sampled.samples, options, None, notes)
        column_names: dict[str, None] = {}
        row_count = 0
        malformed_lines: list[int] = []
        for batch in _expand_batches(chain([first_batch], table.batches), sampled.json_column):
            column_names |= dict.fromkeys(batch.cells.column_names)
            check_column_count(len(column_names))
            row_count += batch.row_count
            malformed_lines += [row.line for row in batch.malformed]
    if malformed_lines:
        notes.append(
            f"Rows left empty because they cannot be parsed: {len(malformed_lines):,}, "
            f"the first on line {malformed_lines[0]}."
        )
    return TextTable(
        input,
        options,
        list(column_names),
        text_columns=roles.text_columns,
        json_column=sampled.json_column,
        title_column=roles.mapping.get("title"),
        product_column=roles.mapping.get("product"),
        row_count=row_count,
        notes=notes,
    )


def read_table(input: Input) -> Iterator[pa.Table]:
    """Yield the input's non-blank rows, as tables of its own columns with every cell a string.

    Raises:
        ReadError: The input cannot be read, or has a malformed row.
    """
    with translate_read_errors(input.name), open_table(input, ReadOptions()) as table:
        for batch in filter_review_batches(table):
            if batch.malformed:
                row = batch.malformed[0]
                raise InputError(f"line {row.line} cannot be parsed: {row.reason}.")
            yield _select_columns(batch, batch.cells.column_names)


def _select_columns(batch: Batch, names: list[str]) -> pa.Table:
    return pa.table([remove_nul(get_column(batch, name)) for name in names], names=names)


def _get_row_indices(batch: Batch) -> pa.Array:
    """Return the index of each parsed row and null for each malformed row, in line order."""
    malformed_lines = pa.array([row.line for row in batch.malformed], pa.int64())
    indices = pc.sort_indices(pa.concat_arrays([batch.lines, malformed_lines]))
    return pc.if_else(pc.less(indices, len(batch.lines)), indices, None)
