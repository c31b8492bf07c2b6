"""Groups the rows of a raw table into batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain

import pyarrow as pa

from nightscore.sources.limits import CHUNK_BYTES, CHUNK_ROWS
from nightscore.sources.raw_table import Batch, Cells
from nightscore.sources.schema import SURROGATE_PATTERN, MalformedRow, sanitize_text

# The approximate memory of a Python string, excluding its characters.
_CELL_OVERHEAD_BYTES = 32


def create_batch(
    names: Sequence[str], lines: list[int], columns: Iterable[Cells], malformed: list[MalformedRow]
) -> Batch:
    """Build a batch from `columns`, replacing and recording lone surrogates."""
    arrays, undecodable_cells = [], {}
    for name, cells in zip(names, columns, strict=True):
        try:
            arrays.append(pa.array(cells, pa.string()))
        except UnicodeEncodeError:
            undecodable_cells[name] = {
                line: cell
                for line, cell in zip(lines, cells, strict=True)
                if cell and SURROGATE_PATTERN.search(cell)
            }
            arrays.append(pa.array([cell and sanitize_text(cell) for cell in cells], pa.string()))
    table = pa.table(arrays, names=names)
    return Batch(pa.array(lines, pa.int64()), table, malformed, undecodable_cells)


def create_batch_from_rows(
    names: Sequence[str], lines: list[int], rows: list[Cells], malformed: list[MalformedRow]
) -> Batch:
    """Build a batch from `rows`, each of which has one cell for each of `names`."""
    # Slicing one flat list is faster than transposing with `zip`.
    cells = list(chain.from_iterable(rows))
    columns = (cells[index :: len(names)] for index in range(len(names)))
    return create_batch(names, lines, columns, malformed)


def group_rows[Row: Sized](
    rows: Iterable[tuple[int, Row] | MalformedRow], get_size: Callable[[Row], int]
) -> Iterator[tuple[list[int], list[Row], list[MalformedRow]]]:
    """Split numbered rows into groups that are bounded by `CHUNK_ROWS` and `CHUNK_BYTES`.

    Yields the line numbers, parsed rows and malformed rows of each group, at least once.
    """
    remaining = iter(rows)
    is_full = True
    while is_full:
        lines: list[int] = []
        parsed: list[Row] = []
        malformed: list[MalformedRow] = []
        size, is_full = 0, False
        for row in remaining:
            if isinstance(row, MalformedRow):
                malformed.append(row)
                size += len(row.raw)
            else:
                line, cells = row
                lines.append(line)
                parsed.append(cells)
                size += get_size(cells) + _CELL_OVERHEAD_BYTES * len(cells)
            if is_full := size >= CHUNK_BYTES or len(lines) + len(malformed) >= CHUNK_ROWS:
                break
        yield lines, parsed, malformed


def resize_batches(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join and split one or more `batches` to the bounds `CHUNK_ROWS` and `CHUNK_BYTES`."""
    parts: list[Batch] = []
    row_count = size = 0
    for batch in batches:
        while row_count + batch.row_count > CHUNK_ROWS:
            head, batch = _split_batch(batch, CHUNK_ROWS - row_count)
            yield _concatenate_batches([*parts, head])
            parts, row_count, size = [], 0, 0
        parts.append(batch)
        row_count += batch.row_count
        size += batch.cells.nbytes + sum(len(row.raw) for row in batch.malformed)
        if size + _CELL_OVERHEAD_BYTES * row_count * batch.cells.num_columns >= CHUNK_BYTES:
            yield _concatenate_batches(parts)
            parts, row_count, size = [], 0, 0
    if parts:
        yield _concatenate_batches(parts)


def _split_batch(batch: Batch, row_count: int) -> tuple[Batch, Batch]:
    """Return the first `row_count` rows of `batch`, including malformed ones, and the others."""
    lines = batch.lines.to_numpy()
    malformed_lines = [row.line for row in batch.malformed]
    split_line = sorted([*lines[: row_count + 1].tolist(), *malformed_lines])[row_count]
    index = int(lines.searchsorted(split_line))

    def select_part(rows: slice, is_head: bool) -> Batch:
        malformed = [row for row in batch.malformed if (row.line < split_line) == is_head]
        undecodable_cells = {
            name: {line: cell for line, cell in cells.items() if (line < split_line) == is_head}
            for name, cells in batch.undecodable_cells.items()
        }
        return Batch(batch.lines[rows], batch.cells[rows], malformed, undecodable_cells)

    return select_part(slice(index), True), select_part(slice(index, None), False)


def _concatenate_batches(batches: list[Batch]) -> Batch:
    undecodable_cells: dict[str, dict[int, str]] = {}
    for batch in batches:
        for name, cells in batch.undecodable_cells.items():
            undecodable_cells.setdefault(name, {}).update(cells)
    return Batch(
        pa.concat_arrays([batch.lines for batch in batches]),
        pa.concat_tables(batch.cells for batch in batches).combine_chunks(),
        [row for batch in batches for row in batch.malformed],
        {name: cells for name, cells in undecodable_cells.items() if cells},
    )


def count_characters(cells: Iterable[str | None]) -> int:
    """Return the total length of `cells`."""
    return len("".join(filter(None, cells)))


def batch_rows(
    names: Sequence[str], rows: Iterable[tuple[int, Cells] | MalformedRow]
) -> Iterator[Batch]:
    """Convert `(line number, cells)` pairs into batches with the columns `names`."""
    for group in group_rows(rows, count_characters):
        yield create_batch_from_rows(names, *group)
