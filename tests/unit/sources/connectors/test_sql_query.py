import socket
import sqlite3
from contextlib import closing

import pytest

from nightscore.errors import InputError, TransientError
from nightscore.sources.connectors.sql_query import QuerySource, rewind_cursor
from nightscore.sources.inference.layout import get_no_layout
from nightscore.sources.options import ReadOptions

SELECT_ALL = "SELECT * FROM feedback"


@pytest.fixture
def extract_query(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("""
            CREATE TABLE feedback (id INTEGER, body TEXT, stars REAL, Created_At TEXT);
            INSERT INTO feedback VALUES
                (9, 'Old: 100% good', 5, '2026-03-01 10:00:00'),
                (2000, 'Newest', 1, '2026-03-05 10:00:00'),
                (1500, 'Late', 4, '2026-03-04 12:00:00');
        """)

    def extract_query(query, url=f"sqlite:///{tmp_path}/shop.db", cursor_column=None, state=None):
        monkeypatch.setenv("SHOP_URL", url)
        source = QuerySource("query shop", query, "SHOP_URL", cursor_column, ReadOptions())
        return source.extract(state or {}, get_no_layout)

    return extract_query


def list_rows(extract):
    return [row for batch in extract.batches for row in batch.rows.to_pylist()]


def test_columns_are_mapped_as_in_file(extract_query):
    extract = extract_query(f"{SELECT_ALL} WHERE body LIKE '%: 100%' OR body = ':x';")
    [row] = list_rows(extract)
    assert (row["external_id"], row["text"], row["star_label"]) == ("9", "Old: 100% good", True)
    assert f"{row['reviewed_at']:%F}" == "2026-03-01"
    assert extract.next_state == {"cursor": None}


@pytest.mark.parametrize(
    ("column", "cursor"), [("id", "2000"), ("created_at", "2026-03-05 10:00:00")]
)
def test_next_extraction_overlaps_previous(extract_query, column, cursor):
    state = extract_query(SELECT_ALL, cursor_column=column).next_state
    assert state == {"cursor": cursor}
    extract = extract_query(f"{SELECT_ALL} -- a comment", cursor_column=column, state=state)
    assert [row["text"] for row in list_rows(extract)] == ["Newest", "Late"]


def test_empty_result_returns_no_extract(extract_query):
    assert extract_query(SELECT_ALL, cursor_column="id", state={"cursor": "5000"}) is None


def test_batches_do_not_read_from_source(extract_query, tmp_path):
    query = (
        "WITH RECURSIVE n (id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM n WHERE id < 15000) "
        "SELECT body FROM n, feedback"
    )
    extract = extract_query(query)
    with closing(sqlite3.connect(tmp_path / "shop.db", timeout=0)) as database:
        database.executescript("DROP TABLE feedback")
    assert sum(len(batch.rows) for batch in extract.batches) == 45_000


@pytest.mark.parametrize(
    ("cursor", "expected"),
    [
        ("5000", "4000"),
        ("1774452600000", "1774366200000"),
        ("2026-03-01", "2026-02-28"),
        ("2026-03-01T10:00:00+01:00", "2026-02-28T10:00:00+01:00"),
    ],
)
def test_rewind_cursor(cursor, expected):
    assert rewind_cursor(cursor) == expected


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ("SELECT * FROM missing", {}, "no such table"),
        ("DELETE FROM feedback RETURNING *", {}, "readonly"),
        (SELECT_ALL, {"cursor_column": "when"}, "no cursor column 'when'"),
        (SELECT_ALL, {"cursor_column": "body"}, "'body' must hold only timestamps"),
        (SELECT_ALL, {"url": "nonsense ann:secret"}, "SHOP_URL must have the form"),
        (SELECT_ALL, {"url": "nonsense://ann:secret@/shop"}, "'nonsense' URL in SHOP_URL"),
        (SELECT_ALL, {"url": "sqlite:///no/such.db"}, "no SQLite database"),
    ],
)
def test_input_error_names_cause_without_secret(extract_query, query, arguments, message):
    with pytest.raises(InputError, match=message) as error:
        extract_query(query, **arguments)
    assert "secret" not in str(error.value)


def test_refused_connection_is_transient(extract_query):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        url = f"postgres://ann:secret@127.0.0.1:{unlistening_socket.getsockname()[1]}/shop"
        with pytest.raises(TransientError, match="Cannot connect to SHOP_URL") as error:
            extract_query(SELECT_ALL, url=url)
    assert "secret" not in str(error.value)
