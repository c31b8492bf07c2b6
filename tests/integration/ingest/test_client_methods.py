"""The `Client` methods of the ingest stage."""

import numpy as np
import pandas as pd
import pytest

from helpers.support import CASES, execute_sql, fetch_column, get_nonzero_counts, write_csv
from nightscore.errors import InputError
from nightscore.sentiment import Sentiment


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "review_id": [1, 2, np.nan],
            "review": ["Works well", None, "Broke\nin a day"],
            "rating": np.array([4.5, np.nan, 1], np.float32),
            "date": pd.to_datetime(["2026-03-01 10:00", None, "2026-03-02 11:30"], utc=True),
            "product": pd.Categorical(["Kettle", "Kettle", None]),
            "author": pd.array([7, pd.NA, 9], "Int64"),
        },
        index=["x", "x", "y"],
    )


def test_typed_dataframe_is_stored_and_not_modified(client, database, frame):
    original = frame.copy()
    assert get_nonzero_counts(client.ingest(frame, source="shop").ingest) == {"new": 3}
    assert execute_sql(
        database,
        "SELECT external_id, text, rating, reviewed_at::date::text, product, author "
        "FROM review_versions ORDER BY id",
    ) == [
        ("1", "Works well", 4.5, "2026-03-01", "Kettle", "7"),
        ("2", None, None, None, "Kettle", None),
        (None, "Broke\nin a day", 1, "2026-03-02", None, "9"),
    ]
    pd.testing.assert_frame_equal(frame, original)


def test_dataframe_and_its_csv_have_same_fingerprints(client, database, frame, tmp_path):
    frame.astype({"review_id": "Int64"}).to_csv(tmp_path / "a.csv", index=False)
    client.ingest(tmp_path / "a.csv")
    for data in (frame, frame.reset_index(drop=True), frame.set_index("review_id")):
        assert get_nonzero_counts(client.ingest(data).ingest) == {"unchanged": 3}
    assert fetch_column(database, "SELECT count(*) FROM review_versions") == [3]


def test_short_texts_are_scoped_to_dataframe_content(client):
    monday, tuesday = (pd.DataFrame({"review": ["Great!", text]}) for text in ("Poor", "Fair"))
    assert get_nonzero_counts(client.ingest(monday).ingest) == {"new": 2}
    assert get_nonzero_counts(client.ingest(monday.set_axis([5, 3])).ingest) == {"unchanged": 2}
    assert get_nonzero_counts(client.ingest(tuesday).ingest) == {"new": 2}


def test_empty_dataframe_loads_nothing(client, frame):
    assert client.ingest(frame[:0]).ingest.read == 0


@pytest.mark.parametrize("values", [[2, 1], [True, False]])
def test_reading_flags_accept_python_values(client, database, values):
    frame = pd.DataFrame({"words": ["Nice", "Poor"], "verdict": values})
    client.ingest(frame, text=1, label="verdict", positive=values[0])
    actual = execute_sql(database, "SELECT text, label FROM review_scores ORDER BY review_id")
    assert actual == [("Nice", "positive"), ("Poor", "negative")]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"review": ["Fine"]}, {}, "Received dict"),
        ([3], {}, "Received int"),
        (pd.DataFrame({"review": ["Fine"]}), {"txt": "review"}, "txt='review'"),
        (pd.DataFrame({"review": ["Fine"]}), {"source": ""}, "source=''"),
        (pd.DataFrame({"review": ["Fine"]}), {"text": "body"}, "DataFrame: .*body"),
    ],
)
def test_invalid_argument_is_named(client, data, options, message):
    with pytest.raises(InputError, match=message):
        client.ingest(data, **options)
    assert client.list_loads() == []


def test_failed_file_raises_with_result_of_other_files(client, tmp_path):
    unreadable = write_csv(tmp_path / "a.csv", "width,height", [(11, 12), (13, 14)])
    readable = write_csv(tmp_path / "b.csv", "review", [["Fine"]])
    with pytest.raises(InputError, match=r"a\.csv") as error:
        client.ingest([unreadable, readable])
    assert error.value.partial_result.ingest.new == 1


def test_preview_stores_nothing(client, frame):
    [preview] = client.preview_ingest(frame)
    assert (preview.read, preview.columns["text"]) == (3, "review")
    assert [row.label for row in preview.rows] == [Sentiment.POSITIVE, None, Sentiment.NEGATIVE]
    assert client.list_loads() == []


def test_loads_and_rejects_are_listed_newest_first(client, cli):
    for source in ("shop", "app"):
        client.ingest(CASES / "nul_and_surrogate.jsonl", source=source)
    [load] = client.list_loads(limit=1)
    assert (load.source, load.new, load.rejected) == ("app", 3, 1)
    assert [reject.source for reject in client.list_rejects()] == ["app", "shop"]
    assert [(reject.source, reject.line) for reject in client.list_rejects(source="shop")] == [
        ("shop", 3)
    ]
    assert "shop" in cli("loads").out
    assert "cut off" in cli("rejects", "list").out
