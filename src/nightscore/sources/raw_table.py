"""The intermediate form of every format: the input's own columns, with every cell a string."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.errors import InputError
from nightscore.sources.files.encoding import Encoding
from nightscore.sources.limits import MAX_COLUMNS
from nightscore.sources.schema import MalformedRow, sanitize_text

type Cells = Sequence[str | None]
# Returns whether a row has a column name from the options, or the columns of a stored layout.
type HeaderPredicate = Callable[[Sequence[str]], bool]

# Ends the name of a column that holds a nested list as text. Such a column has no role.
LIST_SUFFIX = "[*]"


@dataclass
class Batch:
    """Consecutive rows of a raw table, with the line number of each."""

    lines: pa.Array
    cells: pa.Table
    malformed: list[MalformedRow] = field(default_factory=list)
    # The cells that had invalid bytes or lone surrogates, as they were read, by column and line.
    undecodable_cells: dict[str, dict[int, str]] = field(default_factory=dict)
    # The columns that are too large to be converted to text.
    omitted_columns: list[str] = field(default_factory=list)

    def filter_rows(self, mask: pa.Array) -> Batch:
        """Return a batch of the rows where `mask` is true."""
        return replace(self, lines=self.lines.filter(mask), cells=self.cells.filter(mask))

    @property
    def row_count(self) -> int:
        """The number of parsed and malformed rows."""
        return len(self.lines) + len(self.malformed)


@dataclass
class RawTable:
    """An open input. `batches` yields at least one batch, which may be empty."""

    format: str
    batches: Iterator[Batch]
    encoding: Encoding | None = None
    delimiter: str | None = None
    has_header: bool = True
    # False for JSON, whose records omit keys, so that the columns vary between batches and files.
    has_fixed_columns: bool = True
    # The rating scale, if the format defines one.
    scale: str | None = None
    # The survey question of each column that has a name such as Q1.
    captions: dict[str, str] = field(default_factory=dict)
    # The time from which relative dates count back.
    reference_time: datetime = field(default_factory=lambda: datetime.now(UTC))
    notes: list[str] = field(default_factory=list)


def check_column_count(column_count: int) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"the table exceeds the limit of {MAX_COLUMNS:,} columns.")


def deduplicate_names(header: Sequence[str]) -> list[str]:
    """Return unique column names with normalized whitespace. A blank one becomes its position."""
    check_column_count(len(header))
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = " ".join(sanitize_text(cell).split()) or str(position)
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)


def cast_to_text(value: object) -> str | None:
    """Format a typed cell as a CSV export would. NaN becomes None."""
    match value:
        case None | str():
            return value
        case bool():
            return str(value).lower()
        case float() | Decimal() if value != value:
            return None
        case float() if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        case date() | time():
            return value.isoformat()
        case bytes() | memoryview():
            return bytes(value).decode(errors="surrogateescape")
        case dict() | list():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def to_array(column: pa.ChunkedArray) -> pa.Array:
    """Return `column` as one array. `combine_chunks` copies even a single chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def get_column(batch: Batch, name: str | None) -> pa.Array:
    """Return the column `name`, or nulls if `batch` has no such column."""
    if name not in batch.cells.column_names:
        return pa.nulls(len(batch.lines), pa.string())
    return to_array(batch.cells[name])


def is_blank(cells: pa.Array) -> pa.Array:
    """Return a mask of the cells that are null, empty or only whitespace."""
    return pc.fill_null(pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)), True)


def set_null_where(mask: pa.Array, cells: pa.Array) -> pa.Array:
    """Return `cells` with null wherever `mask` is true."""
    return pc.if_else(mask, None, cells) if mask.true_count else cells


def get_data_bytes(cells: pa.Array) -> bytes:
    """Return the bytes of all `cells`, which are many times faster to search than each cell."""
    data = cells.buffers()[2]
    return b"" if data is None else data.to_pybytes()


def remove_nul(cells: pa.Array) -> pa.Array:
    """Remove the NUL characters from `cells`."""
    has_nul = not np.frombuffer(cells.buffers()[2] or b"", np.uint8).min(initial=1)
    return pc.replace_substring(cells, "\0", "") if has_nul else cells


def convert_distinct(
    cells: pa.Array, convert: Callable[[str], object], result_type: pa.DataType
) -> pa.Array:
    """Map `convert` over `cells`, calling it once for each distinct non-null value."""
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), result_type)
    encoded = cells.dictionary_encode()
    converted = pa.array([convert(value) for value in encoded.dictionary.to_pylist()], result_type)
    return converted.take(encoded.indices)
