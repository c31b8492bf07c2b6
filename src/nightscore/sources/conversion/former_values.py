"""Reproduces the values that a version 1 layout gave, because stored keys were computed from them.

Version 1 read fewer column names and dates, joined no text columns, kept null markers, and decoded
every file that was not Unicode as cp1252.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.sources.conversion.normalization import normalize_column, remove_rounded_ids
from nightscore.sources.fields import FIELDS_BY_ROLE
from nightscore.sources.formats.json_cells import OUTER_PREFIX
from nightscore.sources.inference.column_aliases import has_signature_alias
from nightscore.sources.inference.column_profile import Samples
from nightscore.sources.inference.dates import DateKind, parse_dates
from nightscore.sources.inference.layout import FormerReading, Layout, LayoutLookup
from nightscore.sources.inference.signature import compute_headerless_signature, compute_signature
from nightscore.sources.raw_table import Batch, RawTable, get_column, set_null_where
from nightscore.sources.vocabulary.folding import get_name_key

_KEY_ROLES = ("id", "text", "title", "product", "author", "date")
_DEFAULT_ENCODING = "cp1252"


def find_former_reading(
    table: RawTable, samples: Samples, previous: Layout | None, layout_lookup: LayoutLookup
) -> tuple[FormerReading | None, str | None]:
    """Return how version 1 read `table` and its signature, if the source has such a layout."""
    if previous and previous.version > 1:
        return previous.former, previous.former_signature
    candidates: list[tuple[Layout | None, Mapping[str, str]]] = [(previous, {})]
    if not previous and table.has_header and table.has_fixed_columns:
        if table.encoding and not table.encoding.is_unicode:
            names = {
                _recode(name, table.encoding.name, _DEFAULT_ENCODING): name for name in samples
            }
            candidates.append((layout_lookup(compute_signature(names)), names))
        if not any(has_signature_alias(name, "text") for name in samples):
            # A header that was not recognized was the first row.
            names = {str(position): name for position, name in enumerate(samples, 1)}
            rows = {position: [name, *samples[name]] for position, name in names.items()}
            candidates.append((layout_lookup(compute_headerless_signature(rows)), names))
    for layout, current_names in candidates:
        if layout and layout.version == 1:
            columns = {
                role: current_names.get(name, name)
                for role in _KEY_ROLES
                if (name := layout.columns.get(role))
            }
            encoding = layout.encoding or _DEFAULT_ENCODING
            return FormerReading(columns=columns, encoding=encoding), layout.signature
    return None, None


def _recode(text: str, encoding: str, former_encoding: str) -> str:
    try:
        content = text.encode(encoding.removesuffix("-sig"), "surrogateescape")
    except UnicodeEncodeError:
        # The character was written as an ASCII escape, which no encoding affects.
        return text
    return content.decode(former_encoding, "replace")


def read_former_cells(table: RawTable, batch: Batch, former: FormerReading) -> dict[str, pa.Array]:
    """Return the cells of each role that enters a key, as version 1 read them."""
    names_by_key = {get_name_key(name): name for name in batch.cells.column_names}
    cells_by_role = {}
    for role in _KEY_ROLES:
        name = former.columns.get(role)
        for candidate in (f"{OUTER_PREFIX}{name}", name) if name else ():
            if candidate in batch.cells.column_names:
                name = candidate
                break
        else:
            name = name and names_by_key.get(get_name_key(name))
        cells = get_column(batch, name)
        encoding = table.encoding
        if name and encoding and not encoding.is_unicode and encoding.name != former.encoding:
            originals = batch.undecodable_cells.get(name, {})
            rows = zip(batch.lines.to_pylist(), cells.to_pylist(), strict=True)
            texts = [
                cell and _recode(originals.get(line, cell), encoding.name, former.encoding)
                for line, cell in rows
            ]
            cells = pa.array(texts, pa.string())
        cells_by_role[role] = normalize_column(role, cells)
    return cells_by_role


def compute_former_overrides(
    former_cells: Mapping[str, pa.Array], rows: pa.Table, dayfirst: bool
) -> dict[str, pa.Array]:
    """Return the columns of `rows` for which `former_cells` give other values."""
    dates = parse_dates(former_cells["date"], dayfirst, datetime.now(UTC))
    is_new_format = pc.not_equal(dates.kinds, pa.scalar(DateKind.STANDARD, pa.int8()))
    columns = {FIELDS_BY_ROLE[role].name: cells for role, cells in former_cells.items()} | {
        "external_id": remove_rounded_ids(former_cells["id"]),
        "reviewed_at": set_null_where(is_new_format, dates.timestamps),
        "row_source": pa.nulls(len(rows), pa.string()),
    }
    return {
        name: values
        for name, values in columns.items()
        if not values.equals(rows[name].combine_chunks())
    }
