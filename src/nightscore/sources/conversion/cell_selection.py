"""Selects the cells of each role from a raw batch, and encodes the others as metadata."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from nightscore.sources.conversion.normalization import (
    join_text_parts,
    normalize_column,
    remove_null_markers,
)
from nightscore.sources.fields import FIELDS_BY_ROLE, ROLES
from nightscore.sources.formats.formula_escaping import unescape_formula
from nightscore.sources.inference.column_aliases import REJECT_ID
from nightscore.sources.inference.column_profile import Samples
from nightscore.sources.inference.own_exports import find_export_columns
from nightscore.sources.inference.roles.column_roles import ColumnRoles
from nightscore.sources.inference.roles.messages import format_column_names
from nightscore.sources.limits import MAX_METADATA_BYTES, MAX_METADATA_VALUE_BYTES
from nightscore.sources.metadata import MetadataEncoder
from nightscore.sources.raw_table import LIST_SUFFIX, Batch, RawTable, get_column
from nightscore.sources.schema import MalformedRow, sanitize_text
from nightscore.sources.table_reader import SampledTable

# The columns of an export that `RowConverter` reads.
_CONVERTED_EXPORT_COLUMNS = (
    *(REJECT_ID, "rating_scale", "review_id", "source", "day", "rating_share"),
    *("date_is_approximate", "tone_label"),
)
# What the decoder substitutes for an invalid byte.
_INVALID_BYTE_PATTERN = re.compile("[\udc80-\udcff]")


class CellSelector:
    """Reads the batches of one input, and counts what it discards.

    Attributes:
        export_columns: The columns that `find_export_columns` found.
        invalid_byte_cell_count: The number of cells with a role that had invalid bytes.
    """

    def __init__(
        self,
        table: RawTable,
        roles: ColumnRoles,
        sampled: SampledTable,
        metadata_constants: Mapping[str, str],
    ) -> None:
        self.export_columns = find_export_columns(sampled.samples)
        self.invalid_byte_cell_count = 0
        self._table = table
        self._roles = roles
        self._sampled = sampled
        self._metadata_constants = metadata_constants
        self._role_columns = {*filter(None, roles.mapping.values()), *roles.extra_text}
        self._is_escaped = REJECT_ID in self.export_columns or (
            bool(self.export_columns) and table.delimiter is not None
        )
        self._encoder = MetadataEncoder()
        self._replaced_cell_count = 0
        self._null_marker_count = 0

    def select_cells(self, batch: Batch) -> dict[str, pa.Array]:
        """Return the cells of each role, of `metadata`, and of an export's own columns."""
        mapping = self._roles.mapping
        cells = {role: self._read_role(batch, mapping.get(role), role) for role in ROLES}
        if self._roles.extra_text:
            parts = [self._read_role(batch, name, "text") for name in self._roles.extra_text]
            cells["text"] = join_text_parts([cells["text"], *parts])
        for name in _CONVERTED_EXPORT_COLUMNS:
            if column := self.export_columns.get(name):
                cells[name] = normalize_column("title", self._read_column(batch, column))
        cells["metadata"] = self._encode_metadata(batch)
        for name in batch.undecodable_cells.keys() & self._role_columns:
            texts = batch.undecodable_cells[name].values()
            self._replaced_cell_count += len(texts)
            self.invalid_byte_cell_count += sum(map(bool, map(_INVALID_BYTE_PATTERN.search, texts)))
        self._encoder.oversized_columns |= dict.fromkeys(batch.omitted_columns)
        return cells

    def get_unused_columns(self) -> Samples:
        """Return the samples of the columns that have no role or other purpose."""
        samples = self._sampled.samples
        return {name: samples[name] for name in samples if self._is_metadata_column(name)}

    def get_notes(self) -> list[str]:
        """Return a message for each type of value that was discarded so far."""
        notes, samples = [], self._sampled.samples
        if names := list(self._encoder.personal_columns):
            notes.append(
                f"Personal data that is not stored: {format_column_names(names, samples)}."
            )
        if names := list(self._encoder.oversized_columns):
            notes.append(
                f"Values too large for metadata ({MAX_METADATA_VALUE_BYTES:,} bytes each, "
                f"{MAX_METADATA_BYTES:,} in all) were dropped: "
                f"{format_column_names(names, samples)}."
            )
        if self._metadata_constants:
            names = list(self._metadata_constants)
            notes.append(f"Constants stored in metadata: {format_column_names(names, samples)}.")
        if self._null_marker_count:
            notes.append(
                "Cells read as empty because they hold a spreadsheet error or a null marker: "
                f"{self._null_marker_count:,}."
            )
        if self._replaced_cell_count:
            notes.append(
                f"Cells in which invalid characters were replaced: {self._replaced_cell_count:,}. "
                "If the file is in another encoding, pass --encoding."
            )
        return notes

    def identify_row(self, row: MalformedRow) -> MalformedRow:
        """Return `row` with the id and author that its cells appear to have, for erasure."""
        names = list(self._sampled.raw_samples)
        text_column = self._roles.mapping.get("text")
        if not row.cells or text_column not in names:
            return replace(row, cells=None)

        def find_cell(role: str, cells: list[str]) -> str | None:
            if (name := self._roles.mapping.get(role)) not in names:
                return None
            index = names.index(name)
            # A surplus delimiter is most likely in the text.
            if index > names.index(text_column):
                index += max(len(cells) - len(names), 0)
            cell = pa.array([sanitize_text(cells[index]) if index < len(cells) else ""])
            value: str | None = remove_null_markers(role, normalize_column(role, cell))[0].as_py()
            return value if value and len(value) <= (FIELDS_BY_ROLE[role].max_length or 0) else None

        external_id, author = find_cell("id", row.cells), find_cell("author", row.cells)
        return replace(row, cells=None, external_id=external_id, author=author)

    def _read_column(self, batch: Batch, name: str | None) -> pa.Array:
        cells = get_column(batch, name)
        return unescape_formula(cells) if self._is_escaped else cells

    def _read_role(self, batch: Batch, name: str | None, role: str) -> pa.Array:
        if name is None:
            return get_column(batch, name)
        cells = normalize_column(role, self._read_column(batch, name))
        values = remove_null_markers(role, cells)
        self._null_marker_count += values.null_count - cells.null_count
        return values

    def _is_metadata_column(self, name: str) -> bool:
        return not (
            name in self._role_columns
            or name == self._sampled.json_column
            or name.removesuffix(LIST_SUFFIX) in self.export_columns.values()
            or (self.export_columns and name == f"topics{LIST_SUFFIX}")
        )

    def _encode_metadata(self, batch: Batch) -> pa.Array:
        columns = {
            # JSON Lines nests the metadata of an export.
            name.removeprefix("metadata.") if self.export_columns else name: self._read_column(
                batch, name
            )
            for name in filter(self._is_metadata_column, batch.cells.column_names)
        }
        for name, value in self._metadata_constants.items():
            columns[name] = pa.repeat(value, len(batch.lines))
        stored_objects = self._read_column(batch, self.export_columns.get("metadata"))
        return self._encoder.encode_columns(columns, stored_objects, self._table.captions)
