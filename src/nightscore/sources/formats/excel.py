"""Reads Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetVisibleEnum,
)

from nightscore.errors import InputError
from nightscore.sources.batching import batch_rows
from nightscore.sources.files.compression import check_decompressed_size
from nightscore.sources.inference.headers import SAMPLE_ROW_COUNT, Header, find_header
from nightscore.sources.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, MB
from nightscore.sources.raw_table import HeaderPredicate, RawTable, cast_to_text, deduplicate_names

# Matches only cells with content. A cell that has only formatting is a self-closing tag.
_CELL_ADDRESS_PATTERN = re.compile(rb' r="([A-Z]{1,3})(\d{1,10})"[^<>/]{0,100}>')


@dataclass
class _Sheet:
    data: CalamineSheet
    header: Header


def read_workbook(
    stream: IO[bytes], format_name: str, is_known_header: HeaderPredicate, max_bytes: int | None
) -> RawTable:
    """Open the visible sheet whose header has the most roles, and all others with that header."""
    sheets = [
        _Sheet(data, find_header(list(islice(_iter_rows(data), SAMPLE_ROW_COUNT)), is_known_header))
        for data in _load_visible_sheets(stream, max_bytes)
        if data.height
    ]
    if not sheets:
        raise InputError("the workbook is empty.")
    best_sheet = max(sheets, key=lambda sheet: (sheet.header.role_count, sheet.data.height))
    header = best_sheet.header
    # A workbook may have one sheet for each month or product.
    selected_sheets = [
        sheet
        for sheet in sheets
        if sheet is best_sheet or (header.exists and sheet.header.names == header.names)
    ]
    rows = (
        row
        for sheet in selected_sheets
        for row in islice(enumerate(_iter_rows(sheet.data), 1), sheet.header.data_start_index, None)
    )
    notes = header.notes
    has_other_table = any(sheet.header.role_count for sheet in sheets if sheet is not best_sheet)
    if len(selected_sheets) > 1 or has_other_table:
        sheet_names = ", ".join(f"'{sheet.data.name}'" for sheet in selected_sheets)
        notes.append(f"Of {len(sheets)} sheets, these were read: {sheet_names}.")
    batches = batch_rows(deduplicate_names(header.names), rows)
    return RawTable(
        format_name, batches, has_header=header.exists, captions=header.captions, notes=notes
    )


def _load_visible_sheets(stream: IO[bytes], max_bytes: int | None) -> list[CalamineSheet]:
    if zipfile.is_zipfile(stream):
        _check_workbook_size(stream, max_bytes)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        return [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except PasswordError:
        raise InputError("the workbook is password-protected. Save an unprotected copy.") from None
    except CalamineError:
        raise InputError("the file is corrupt, or not a workbook. Save it again as xlsx.") from None


def _iter_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    return ([cast_to_text(cell) or "" for cell in row] for row in sheet.iter_rows())


def _check_workbook_size(stream: IO[bytes], max_bytes: int | None) -> None:
    """Raise `InputError` if the workbook would take too much memory.

    calamine allocates each sheet as a dense grid, so two distant cells are enough.
    """
    with zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".xml")]
        xml_bytes = sum(member.file_size for member in members)
        check_decompressed_size(
            sum(member.compress_size for member in members), xml_bytes, max_bytes
        )
        if xml_bytes > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"the workbook decompresses to {xml_bytes // MB:,} MB, which exceeds the limit of "
                f"{MAX_WORKBOOK_BYTES // MB} MB. Save it as CSV."
            )
        cell_count = sum(
            _count_grid_cells(archive.open(member))
            for member in members
            if "worksheets/" in member.filename
        )
    if cell_count > MAX_SHEET_CELLS:
        raise InputError(
            f"the sheets span {cell_count:,} cells, which exceeds the limit of "
            f"{MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save it as CSV."
        )


def _count_grid_cells(sheet_xml: IO[bytes]) -> int:
    column_count = row_count = 0
    overlap = b""
    while block := sheet_xml.read(MB):
        if addresses := _CELL_ADDRESS_PATTERN.findall(overlap + block):
            column_letters, row_numbers = zip(*addresses, strict=True)
            column_count = max(column_count, *map(_parse_column_letters, set(column_letters)))
            row_count = max(row_count, *map(int, set(row_numbers)))
        overlap = block[-200:]
    return column_count * row_count


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(letters)))
