from dataclasses import dataclass

import pyarrow as pa
import pytest

from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.inference.layout import Layout
from nightscore.sources.options import ReadOptions
from nightscore.sources.reader import ReviewReader, open_reviews
from nightscore.sources.schema import REVIEW_SCHEMA


@dataclass
class ReadResult:
    reader: ReviewReader
    rows: pa.Table
    malformed: list
    chunks: list

    def __getitem__(self, column):
        return self.rows[column].to_pylist()

    @property
    def columns(self):
        return self.reader.get_description().columns

    @property
    def notes(self):
        return " ".join(self.reader.notes)

    @property
    def warnings(self):
        return [note for note in self.reader.notes if not note.startswith("Columns found")]

    @property
    def dates(self):
        return [timestamp and timestamp.date().isoformat() for timestamp in self["reviewed_at"]]

    @property
    def reasons_by_line(self):
        return {row.line: row.reason for row in self.malformed}


@pytest.fixture(scope="session")
def collect_rows():
    """Return a function that exhausts a reader."""

    def collect_rows(reader):
        chunks = list(reader.iter_chunks())
        assert all(chunk.rows.schema == REVIEW_SCHEMA for chunk in chunks)
        rows = pa.concat_tables([REVIEW_SCHEMA.empty_table(), *(chunk.rows for chunk in chunks)])
        return ReadResult(
            reader, rows, [row for chunk in chunks for row in chunk.malformed], chunks
        )

    return collect_rows


@pytest.fixture(scope="session")
def read_path(collect_rows):
    """Return a function that reads a path. `previous` is a result whose layout is stored."""

    def read_path(path, *, previous=None, **options):
        (input,) = find_inputs([str(path)])
        layouts = {}
        if previous:
            layout = previous.reader.layout
            layouts[layout.signature] = Layout.model_validate_json(layout.model_dump_json())
        return collect_rows(open_reviews(input, ReadOptions(**options), layout_lookup=layouts.get))

    return read_path


@pytest.fixture(scope="session")
def read_content(read_path, tmp_path_factory):
    """Return a function that writes text or bytes to a file, and reads it."""
    directory = tmp_path_factory.mktemp("files")

    def read_content(content, name="reviews.csv", **options):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(directory / name, **options)

    return read_content


@pytest.fixture(scope="session")
def read_column(read_content):
    """Return a function that reads a file with a text column, and a column of `values`."""

    def read_column(name, values, **options):
        rows = "".join(f"Some review\t{value}\n" for value in values)
        return read_content(f"text\t{name}\n{rows}", "reviews.tsv", **options)

    return read_column
