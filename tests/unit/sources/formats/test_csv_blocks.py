"""Arrow and the row parser must give the same rows, wherever the blocks end."""

import io
import random

import pytest

from nightscore.sources.files.encoding import TextStream
from nightscore.sources.formats import csv_reader
from nightscore.sources.formats.csv_blocks import parse_regular_block

CELLS = ["", "Good", "é 好", '"a,b"', '"a\nb"', '"a\r\n\rb"', '"""a"" b"', '""', " ", "\ufeffa"]
IRREGULAR_CELLS = ['5" wide', '"a"b', '"a', "a,b", "a\nb", "\0", '"a\0,b"', "\udce9", '"a" ']


def create_content(rng, delimiter, column_count):
    def create_row():
        cells = (
            rng.choice(IRREGULAR_CELLS if rng.random() < 0.03 else CELLS)
            for _ in range(column_count)
        )
        return ",".join(cells) + rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"])

    header = ",".join(["review", "id", "product"][:column_count]) + "\n"
    content = header + "".join(create_row() for _ in range(rng.randrange(40)))
    return content.replace(",", delimiter)[: rng.choice([None, -1])]


def read_rows(content, delimiter, encoding="utf-8"):
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    text = TextStream(io.BytesIO(content.encode(encoding, errors)), encoding)
    [batch] = csv_reader.read_delimited(text, ".csv", delimiter, lambda _: False).batches
    # `create_batch` removes NUL only from a column that has a surrogate.
    columns = [[cell.replace("\0", "") for cell in column.to_pylist()] for column in batch.cells]
    return batch.lines.to_pylist(), columns, batch.malformed, batch.undecodable_cells


@pytest.mark.parametrize(("delimiter", "column_count"), [(",", 3), (",", 1), ("\t", 2)])
def test_rows_do_not_depend_on_parser_or_block_size(monkeypatch, delimiter, column_count):
    def parse_and_record(*arguments):
        results.append(parse_regular_block(*arguments))
        return results[-1]

    rng, results = random.Random(0), []
    for _ in range(60):
        content = create_content(rng, delimiter, column_count)
        with monkeypatch.context() as patch:
            patch.setattr(csv_reader, "parse_regular_block", lambda *_: None)
            expected = read_rows(content, delimiter)
        with monkeypatch.context() as patch:
            patch.setattr(csv_reader, "parse_regular_block", parse_and_record)
            patch.setattr(csv_reader, "_BLOCK_BYTES", rng.choice([1, 20, 100, 10_000]))
            assert read_rows(content, delimiter, rng.choice(["utf-8", "utf-16"])) == expected
    assert 100 < sum(map(bool, results)) < len(results)


def test_malformed_rows_count_towards_batch_size(monkeypatch):
    monkeypatch.setattr("nightscore.sources.batching.CHUNK_ROWS", 2)
    text = TextStream(io.BytesIO(b"id,review\n1,a\n2,b,c\n3,d,e\n4,\xff\n5,f\n"), "utf-8")
    batches = csv_reader.read_delimited(text, ".csv", ",", lambda _: False).batches
    assert [
        (batch.lines.to_pylist(), [row.line for row in batch.malformed], batch.undecodable_cells)
        for batch in batches
    ] == [([2], [3], {}), ([5], [4], {"review": {5: "\udcff"}}), ([6], [], {})]
