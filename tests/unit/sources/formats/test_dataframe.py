from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from nightscore.sources.errors import ReadError
from nightscore.sources.files.inputs import DataFrameInput
from nightscore.sources.limits import CHUNK_ROWS
from nightscore.sources.options import ReadOptions
from nightscore.sources.reader import open_reviews

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def read_frame(collect_rows):
    def read_frame(frame, **options):
        return collect_rows(open_reviews(DataFrameInput(frame), ReadOptions(**options)))

    return read_frame


def test_dataframe_gives_the_same_rows_as_its_csv(read_frame, read_content):
    frame = pd.DataFrame(
        {
            "review_id": [123456789012, np.nan, 7],
            "text": ["Good,\nreally", None, "N/A"],
            "rating": pd.Series([4.7, 1, None], dtype="float32"),
            "liked": pd.array([True, None, False], dtype="boolean"),
            "date": pd.to_datetime(["2026-03-01 12:00", None, "2026-03-02 00:00"]),
            "product": pd.Categorical(["Kettle", None, "Kettle"]),
            "user_id": pd.array([1, 2, None], dtype="Int64"),
        }
    )
    result, expected = read_frame(frame), read_content(frame.to_csv(index=False))
    assert result.rows.drop_columns("line") == expected.rows.drop_columns("line")
    assert result["external_id"] == ["123456789012", None, "7"]
    assert (result["line"], result.warnings) == ([1, 2, 3], [])


def test_object_columns_may_mix_types(read_frame):
    aware = NOON.astimezone(timezone(timedelta(hours=9)))
    columns = {
        "id": [1, "b", pd.NA],
        "text": ["a\0\ud800", 10, np.nan],
        "date": [aware, NOON.replace(tzinfo=None), pd.NaT],
        "user": [{"id": 7}, None, {"id": 8}],
    }
    result = read_frame(pd.DataFrame(columns, dtype=object))
    assert (result["external_id"], result["text"]) == (["1", "b", None], ["a\ufffd", "10", None])
    assert (result["reviewed_at"], result["local_time"]) == (
        [NOON, NOON, None],
        [False, True, None],
    )
    assert result["author"] == ["7", None, "8"]


def test_only_named_index_is_a_column(read_frame):
    frame = pd.DataFrame({"text": ["Good", "Bad"]}, index=["a", "b"])
    assert read_frame(frame)["external_id"] == [None, None]
    assert read_frame(frame.rename_axis("review_id"))["external_id"] == ["a", "b"]
    assert list(frame.columns) == ["text"]


def test_default_column_labels_are_mapped_by_values(read_frame):
    assert read_frame(pd.Series(["Good", "Bad"]))["text"] == ["Good", "Bad"]
    result = read_frame(pd.DataFrame([[5, "Works very well"], [1, "Broke at once"]]))
    assert result.columns == {"text": "1", "rating": "0"}


def test_rows_are_numbered_across_chunks(read_frame):
    result = read_frame(pd.DataFrame({"text": ["Fine"] * (CHUNK_ROWS + 5)}))
    assert result["line"] == list(range(1, CHUNK_ROWS + 6))
    assert [len(chunk.rows) for chunk in result.reader.iter_chunks()] == [CHUNK_ROWS, 5]


@pytest.mark.parametrize("frame", [pd.DataFrame(), pd.DataFrame({"text": []})])
def test_empty_dataframe_has_no_rows(read_frame, frame):
    assert len(read_frame(frame).rows) == 0


def test_missing_text_column_raises_read_error(read_frame):
    with pytest.raises(ReadError, match="DataFrame: no text column"):
        read_frame(pd.DataFrame({"sku": [1], "price": [9.99]}))


def test_digest_depends_on_names_and_values_but_not_dtype():
    frame = pd.DataFrame({"text": ["ab", "c"]})
    digest = DataFrameInput(frame).digest
    assert DataFrameInput(frame.astype(object)).digest == digest
    assert DataFrameInput(frame.rename(columns={"text": "title"})).digest != digest
    assert DataFrameInput(pd.DataFrame({"text": ["a", "bc"]})).digest != digest


def test_repr_omits_review_text():
    assert "secret" not in repr(DataFrameInput(pd.DataFrame({"text": ["secret"]})))
