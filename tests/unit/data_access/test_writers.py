import csv
import json
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa

from nightscore.tasks.data_access.writers import get_writer

TABLE = pa.table(
    {
        "=header": pa.array(["=1"], pa.large_string()),
        "category": pa.array(["=2"]).dictionary_encode(),
        "nested": [[{"topic": "qualité"}]],
        "price": [Decimal("-1.50")],
        "nan": [float("nan")],
        "empty": pa.nulls(1),
        "instant": [datetime(2026, 3, 1, tzinfo=UTC)],
    }
)
NESTED_JSON = '[{"topic": "qualité"}]'


def write_table(path):
    with path.open("wb") as file:
        get_writer(path)(file, TABLE.schema, [TABLE])
    return path


def test_csv_escapes_every_text_type_and_encodes_nested_values(tmp_path):
    content = write_table(tmp_path / "out.csv").read_text(encoding="utf-8-sig")
    header, row = csv.reader(content.splitlines())
    assert header == ["'=header", *TABLE.column_names[1:]]
    assert row == ["'=1", "'=2", NESTED_JSON, "-1.50", "", "", "2026-03-01 00:00:00.000000Z"]


def test_xlsx_accepts_nested_values_and_nan(tmp_path):
    header, row = openpyxl.load_workbook(write_table(tmp_path / "out.xlsx")).active
    expected = ["=1", "=2", NESTED_JSON, -1.5, None, None, datetime(2026, 3, 1)]
    assert [cell.value for cell in row] == expected
    assert {cell.data_type for cell in (*header, *row[:3])} == {"s"}


def test_json_lines_keeps_nested_values_and_writes_nan_as_null(tmp_path):
    row = json.loads(write_table(tmp_path / "out.jsonl").read_text())
    nested = json.loads(NESTED_JSON)
    expected = ["=1", "=2", nested, "-1.50", None, None, "2026-03-01T00:00:00+00:00"]
    assert list(row.values()) == expected
