import csv
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from nightscore.sources.errors import ReadError

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
SPECIAL_TOKENS = st.sampled_from(
    [*",;|\t\"\\\n\r '=", '""', "\r\n", "\x85", "\ufeff", "review", "1"]
)
TEXT = st.lists(SPECIAL_TOKENS | st.text(max_size=8), max_size=8).map("".join)
JSON_TOKENS = st.sampled_from([*"[]{}:", '"text"', "null"])
JSON_FRAGMENTS = st.lists(SPECIAL_TOKENS | JSON_TOKENS | st.text()).map("".join)
HEADER = ["review_id", "review", "rating"]


def create_csv_writer(delimiter):
    def write_csv(rows):
        content = io.StringIO(newline="")
        csv.writer(content, delimiter=delimiter).writerows([HEADER, *rows])
        return content.getvalue()

    return write_csv


def to_records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def write_parquet(rows):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(to_records(rows)), content)
    return content.getvalue()


def write_xlsx(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for row_index, row in enumerate([HEADER, *rows]):
            for column_index, cell in enumerate(row):
                sheet.write_string(row_index, column_index, str(cell))
    return content.getvalue()


WRITERS = {
    "comma.csv": create_csv_writer(","),
    "semicolon.csv": create_csv_writer(";"),
    "a.tsv": create_csv_writer("\t"),
    "a.json": lambda rows: json.dumps(to_records(rows)),
    "a.jsonl": lambda rows: "\n".join(json.dumps(r, ensure_ascii=False) for r in to_records(rows)),
    "a.parquet": write_parquet,
    "a.xlsx": write_xlsx,
}


@pytest.mark.parametrize("name", WRITERS)
@SEEDED
@given(texts=st.lists(TEXT, min_size=1, max_size=5))
def test_arbitrary_text_round_trips(read_content, name, texts):
    result = read_content(WRITERS[name]([[f"r{n}", text, 5] for n, text in enumerate(texts)]), name)
    stored = [text.replace("\0", "") for text in texts]
    assert result["text"] == [text if text.strip() else None for text in stored]
    assert not result.malformed


@SEEDED
@given(lines=st.lists(TEXT.filter(lambda text: not set(text) & set("\r\n\t|\0")), min_size=1))
def test_any_line_of_plain_text_is_a_review(read_content, lines):
    reviews = [f"It was {line} really" for line in lines]
    assert read_content("\n".join(reviews), "a.txt")["text"] == reviews


@SEEDED
@given(lines=st.lists(TEXT.map(lambda text: text.replace("\r", "").replace("\n", "")), max_size=8))
def test_no_line_of_a_corrupt_csv_is_lost(read_content, lines):
    body = "".join(f"<{n}>,{line}\n" for n, line in enumerate(lines))
    result = read_content(f"review_id,review\n{body}", delimiter=",")
    output = repr((result["external_id"], result["text"], [row.raw for row in result.malformed]))
    assert all(output.count(f"<{n}>") == body.count(f"<{n}>") for n in range(len(lines)))


@SEEDED
@given(lines=st.lists(JSON_FRAGMENTS.map(lambda text: re.sub("[\r\n]", "", text)), max_size=8))
def test_each_json_line_is_a_row_or_a_malformed_row(read_content, lines):
    lines = ['{"text": "First"}', *(f'{{"text": "Next"{line}}}' for line in lines)]
    result = read_content("\n".join(lines), "a.jsonl")
    assert sorted([*result["line"], *result.reasons_by_line]) == list(range(1, len(lines) + 1))
    assert result["text"] == ["First"] + ["Next"] * (len(result.rows) - 1)
    assert all(row.raw == lines[row.line - 1].replace("\0", "") for row in result.malformed)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl"])
@SEEDED
@given(content=JSON_FRAGMENTS)
def test_arbitrary_content_raises_only_read_error(read_content, name, content):
    try:
        result = read_content(content, name)
    except ReadError as error:
        assert error.input_name.endswith(name)
    else:
        lines = [*result["line"], *result.reasons_by_line]
        assert result["line"] == sorted(result["line"])
        assert set(result["line"]).isdisjoint(result.reasons_by_line)
        assert all(1 <= line <= len(content) for line in lines)
