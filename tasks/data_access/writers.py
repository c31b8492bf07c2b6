"""Streams Arrow tables to CSV, Parquet, JSON Lines or xlsx."""

import codecs
import json
from collections.abc import Callable, Iterable
from datetime import date
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from pydantic_core import to_jsonable_python

from nightscore.errors import InputError
from nightscore.sources.formats.formula_escaping import escape_formula
from nightscore.sql.row_stream import JSON_FIELD_METADATA

type Writer = Callable[[BinaryIO, pa.Schema, Iterable[pa.Table]], None]

_MAX_SHEET_ROWS = 1_048_576
_MAX_CELL_LENGTH = 32_767


def get_writer(path: Path) -> Writer:
    """Return the writer for the file extension of `path`."""
    if (suffix := path.suffix.lower()) not in _WRITERS:
        raise InputError(
            f"Cannot export to {path}: the file extension must be one of {', '.join(_WRITERS)}."
        )
    return _WRITERS[suffix]


def _write_csv(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    # Without a byte order mark, Excel decodes the file with the system code page.
    file.write(codecs.BOM_UTF8)
    header = escape_formula(pa.array(schema.names, pa.string())).to_pylist()

    def format_table(table: pa.Table) -> pa.Table:
        columns = list(map(_format_csv_column, _convert_to_cells(table).columns))
        return pa.table(columns, names=header)

    with csv.CSVWriter(file, format_table(schema.empty_table()).schema) as writer:
        for table in tables:
            writer.write(format_table(table))


def _format_csv_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type) and column.type.tz == "UTC":
        # Arrow formats a timestamp ten times faster without its time zone.
        naive_text = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(naive_text, "Z", "")
    return escape_formula(column) if column.type == pa.string() else column


def _write_parquet(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write(table)


def _write_json_lines(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    encode = json.JSONEncoder(default=_to_json_value).encode
    json_names = [field.name for field in schema if field.metadata == JSON_FIELD_METADATA]
    for table in map(_replace_non_finite_floats, tables):
        rows = table.to_pylist()
        for row, name in product(rows, json_names):
            row[name] = row[name] and json.loads(row[name])
        file.write("".join(f"{encode(row)}\n" for row in rows).encode())


def _write_workbook(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    import xlsxwriter

    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm",
        "remove_timezone": True,
        "use_zip64": True,
    }
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet()
        # The default handler converts some strings to formulas and hyperlinks.
        sheet.add_write_handler(str, _write_text_cell)
        sheet.freeze_panes(1, 0)
        for index, name in enumerate(schema.names):
            sheet.set_column(index, index, 80 if name in ("text", "raw") else 16)
        sheet.write_row(0, 0, schema.names, workbook.add_format({"bold": True}))
        rows = (row for table in tables for row in _convert_to_cells(table).to_pylist())
        for row_index, row in enumerate(rows, 1):
            if row_index == _MAX_SHEET_ROWS:
                raise InputError(
                    f"The export exceeds the xlsx limit of {_MAX_SHEET_ROWS:,} rows. "
                    "Export to .csv, .jsonl or .parquet."
                )
            sheet.write_row(row_index, 0, row.values())


def _write_text_cell(
    sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any = None
) -> int:
    if len(text) > _MAX_CELL_LENGTH:
        raise InputError(
            f"A text of {len(text):,} characters exceeds the xlsx cell limit of "
            f"{_MAX_CELL_LENGTH:,}. Export to .csv, .jsonl or .parquet."
        )
    # XlsxWriter would write this unescaped, as rich text markup.
    if text.startswith("<r>") and text.endswith("</r>"):
        return int(sheet.write_rich_string(row_index, column_index, "<", "r", text[2:]))
    return int(sheet.write_string(row_index, column_index, text, cell_format))


def _convert_to_cells(table: pa.Table) -> pa.Table:
    """Convert each column to a type that a spreadsheet cell can hold. Nested values become JSON."""
    columns = map(_convert_column_to_cells, _replace_non_finite_floats(table).columns)
    return pa.table(list(columns), names=table.column_names)


def _convert_column_to_cells(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_nested(column.type):
        encode = json.JSONEncoder(default=_to_json_value, ensure_ascii=False).encode
        values = [None if value is None else encode(value) for value in column.to_pylist()]
        return pa.array(values, pa.string())
    # Numbers, booleans and times are primitive. All text must be `string`, to be escaped.
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    return column.cast(pa.string())


def _replace_non_finite_floats(table: pa.Table) -> pa.Table:
    """Replace NaN and infinity, which JSON and xlsx cannot represent, with null."""
    columns = [
        pc.if_else(pc.is_finite(column), column, None)
        if pa.types.is_floating(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)


def _to_json_value(value: object) -> object:
    # `isoformat` writes UTC as +00:00, like `--json`; pydantic would write Z.
    return value.isoformat() if isinstance(value, date) else to_jsonable_python(value)


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_workbook,
}
