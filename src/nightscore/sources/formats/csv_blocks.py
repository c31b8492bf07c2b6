"""Parses regular CSV with Arrow, which is several times faster than the `csv` module.

Arrow accepts a misplaced quote and reports no line numbers, so both are derived here from the
offsets of the quotes and line ends.
"""

import codecs

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nightscore.sources.formats.csv_dialect import Dialect
from nightscore.sources.raw_table import Batch

_QUOTE, _CR, _LF = b'"\r\n'


def parse_regular_block(
    block: bytearray, dialect: Dialect, names: list[str], first_line: int
) -> tuple[Batch, int, int] | None:
    """Parse the complete rows of `block`, which starts with a row on line `first_line`.

    Returns:
        The rows, and the numbers of bytes and lines that they span. None if `block` has no
        complete row, or anything that the `csv` module might parse differently.
    """
    is_supported = dialect.delimiter.isascii() and not (
        dialect.uses_backslash_escapes or dialect.has_space_after_delimiter
    )
    # Arrow skips a leading byte order mark, and its vectorized scan stops at NUL.
    if not is_supported or block.startswith(codecs.BOM_UTF8) or 0 in block:
        return None
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE) if dialect.uses_quotes else np.empty(0, np.intp)
    line_ends = _find_line_ends(data, _CR in block)
    last_line_indices = np.flatnonzero(quotes.searchsorted(line_ends) % 2 == 0)
    if not len(last_line_indices):
        return None
    line_count, size = int(last_line_indices[-1]) + 1, int(line_ends[last_line_indices[-1]]) + 1
    # A row of TSV that spans lines may be several rows between two stray quotes.
    if dialect.delimiter == "\t" and line_count > len(last_line_indices):
        return None
    if not _are_quotes_regular(data[:size], quotes[quotes < size], dialect.delimiter):
        return None
    try:
        cells = _read_cells(pa.py_buffer(block).slice(0, size), dialect, names)
    except pa.ArrowInvalid:
        # A row has the wrong number of fields, or a cell has invalid UTF-8.
        return None
    first_line_indices = np.append(0, last_line_indices[:-1] + 1)
    first_bytes = data[np.append(0, line_ends + 1)[first_line_indices]]
    lines = first_line + first_line_indices[(first_bytes != _CR) & (first_bytes != _LF)]
    return Batch(pa.array(lines, pa.int64()), cells), size, line_count


def _find_line_ends(data: np.ndarray, has_carriage_returns: bool) -> np.ndarray:
    """Return the offset of the last byte of each line terminator."""
    line_feeds = np.flatnonzero(data == _LF)
    if not has_carriage_returns:
        return line_feeds
    returns = np.flatnonzero(data == _CR)
    return np.sort(np.append(line_feeds, returns[data.take(returns + 1, mode="clip") != _LF]))


def _are_quotes_regular(data: np.ndarray, quotes: np.ndarray, delimiter: str) -> bool:
    """Return whether every quote encloses a field or is doubled within one."""
    # `data` ends in a line terminator, so index -1 is valid before a quote at offset 0.
    neighbors = np.append(data[quotes[::2] - 1], data[quotes[1::2] + 1])
    return bool(np.isin(neighbors, (ord(delimiter), _QUOTE, _CR, _LF)).all())


def _read_cells(buffer: pa.Buffer, dialect: Dialect, names: list[str]) -> pa.Table:
    return csv.read_csv(
        pa.BufferReader(buffer),
        csv.ReadOptions(use_threads=False, block_size=len(buffer) + 1, column_names=names),
        csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.uses_quotes and '"'),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
