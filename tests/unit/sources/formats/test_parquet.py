import gzip
import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightscore.errors import InputError
from nightscore.sources import limits
from nightscore.sources.limits import CHUNK_ROWS

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def create_parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


TYPED_PARQUET = create_parquet(
    id=[123456789012.0, float("nan")],
    text=[b"Good", None],
    rating=pa.array([4.7, 1], pa.float32()),
    liked=[True, False],
    date=pa.array([NOON, None], pa.timestamp("ns", "Asia/Tokyo")),
    product=pa.array(["Kettle", "Kettle"]).dictionary_encode(),
    user=[{"id": 7}, None],
    embedding=[[0.1], [0.2]],
)


@pytest.mark.parametrize(
    "content", [TYPED_PARQUET, gzip.compress(TYPED_PARQUET)], ids=["plain", "gzip"]
)
def test_typed_columns_are_converted(read_content, content):
    result = read_content(content, "a.parquet")
    assert (result["external_id"], result["text"]) == (["123456789012", None], ["Good", None])
    assert (result["rating"], result["label"]) == ([4.7, 1], [True, False])
    assert (result["reviewed_at"], result["author"]) == ([NOON, None], ["7", None])
    assert result["product"] == ["Kettle", "Kettle"]


def test_rows_are_numbered_across_chunks(read_content):
    result = read_content(create_parquet(text=["Fine"] * (CHUNK_ROWS + 5)), "a.parquet")
    assert result["line"] == list(range(1, CHUNK_ROWS + 6))
    assert max(len(chunk.rows) for chunk in result.reader.iter_chunks()) <= CHUNK_ROWS


def test_truncated_file_is_refused(read_content):
    with pytest.raises(InputError, match="corrupt"):
        read_content(TYPED_PARQUET[:-20], "a.parquet")


def test_dictionary_encoded_bomb_is_refused(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MIN_DECOMPRESSION_LIMIT_BYTES", limits.MB)
    content = io.BytesIO()
    texts = pa.DictionaryArray.from_arrays([0] * 5_000, ["x" * 100_000])
    pq.write_table(pa.table({"text": texts}), content, store_schema=False)
    with pytest.raises(InputError, match="200 times its compressed size"):
        read_content(content.getvalue(), "a.parquet")
