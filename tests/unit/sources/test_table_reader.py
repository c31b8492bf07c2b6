import json

import pyarrow as pa
import pytest

from nightscore.sources.errors import ReadError
from nightscore.sources.files.inputs import LocalFile
from nightscore.sources.limits import CHUNK_ROWS, MAX_COLUMNS
from nightscore.sources.options import ReadOptions
from nightscore.sources.table_reader import open_text_table, read_table


@pytest.fixture
def create_input(tmp_path):
    def create_input(content, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return LocalFile(name, tmp_path / name)

    return create_input


def read_columns(table):
    return pa.concat_tables(table.iter_batches()).to_pydict()


def test_text_table_preserves_every_row_and_column(create_input):
    content = "line,headline,body,app,at\n007,Hi, Good ,A,03/04/2026\n,,,,\nTotal,,,,\n"
    table = open_text_table(create_input(content), ReadOptions())
    assert (table.text_columns, table.title_column) == (["body"], "headline")
    assert (table.product_column, table.row_count, table.notes) == ("app", 3, [])
    assert read_columns(table) == {
        "line": ["007", "", "Total"],
        "headline": ["Hi", "", ""],
        "body": [" Good ", "", ""],
        "app": ["A", "", ""],
        "at": ["03/04/2026", "", ""],
    }


def test_malformed_row_keeps_its_position_as_nulls(create_input):
    table = open_text_table(create_input("id,text\n1,a\n2,b,c\n3,d\n4\n"), ReadOptions())
    assert read_columns(table) == {"id": ["1", None, "3", None], "text": ["a", None, "d", None]}
    assert table.row_count == 4
    assert table.notes == ["Rows left empty because they cannot be parsed: 2, the first on line 3."]


def test_json_key_of_a_later_batch_is_a_column_of_every_batch(create_input):
    content = '{"text": "Good"}\n' * CHUNK_ROWS + '{"votes": 3, "text": "Bad"}\n'
    table = open_text_table(create_input(content, "a.jsonl"), ReadOptions())
    assert table.column_names == ["text", "votes"]
    assert read_columns(table)["votes"] == [None] * CHUNK_ROWS + ["3"]


def test_union_of_json_keys_is_limited(create_input, monkeypatch):
    monkeypatch.setattr("nightscore.sources.batching.CHUNK_ROWS", 100)
    records = [{"text": "Good", f"key{index}": 1} for index in range(MAX_COLUMNS)]
    with pytest.raises(ReadError, match="2,000 columns"):
        open_text_table(create_input(json.dumps(records), "a.json"), ReadOptions())


def test_text_option_identifies_unrecognized_header(create_input):
    input = create_input("who it was,what they said\nAnn,Super\n")
    table = open_text_table(input, ReadOptions(text="what they said"))
    assert read_columns(table)[table.text_columns[0]] == ["Super"]


def test_header_only_file_yields_one_empty_batch(create_input):
    table = open_text_table(create_input("id,text\n"), ReadOptions())
    assert read_columns(table) == {"id": [], "text": []}


def test_missing_text_column_is_raised_on_open(create_input):
    with pytest.raises(ReadError, match=r"a\.csv: no text column"):
        open_text_table(create_input("sku,price\n1,9.99\n"), ReadOptions())


def test_read_table_returns_non_blank_rows_as_strings(create_input):
    (table,) = read_table(create_input("id;text;label\r\n007;Café;\r\n;;\r\n", encoding="cp1252"))
    assert table.to_pylist() == [{"id": "007", "text": "Café", "label": ""}]


def test_read_table_raises_on_malformed_row(create_input):
    with pytest.raises(ReadError, match="line 3"):
        list(read_table(create_input("review_id,label\n1,positive\n2,negative,really\n")))
