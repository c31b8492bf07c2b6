import json
import signal
import subprocess
from datetime import date
from functools import partial

import pandas as pd
import pytest

from helpers.support import COMMAND, build_environment, execute_sql, fetch_column, wait_until
from nightscore.errors import InputError
from nightscore.sql.row_stream import FETCH_BATCH_SIZE

TYPED_QUERY = """
    SELECT * FROM (VALUES
        (9007199254740993, true, 1.5, 'N/A', timestamptz '2026-01-01 12:00Z', date '2026-01-01'),
        (NULL, NULL, NULL, NULL, '2026-07-01 12:00Z', NULL)
    ) AS t (id, flag, number, text, instant, day)"""


def test_dataframe_dtypes_follow_column_types(database, client):
    # The two instants have different UTC offsets in this zone.
    execute_sql(database, "UPDATE reporting SET time_zone = 'Europe/Berlin'")
    expected = pd.DataFrame(
        {
            "id": pd.array([9007199254740993, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "number": [1.5, None],
            "text": ["N/A", None],
            "instant": pd.to_datetime(["2026-01-01 12:00Z", "2026-07-01 12:00Z"]),
            "day": [date(2026, 1, 1), None],
        }
    )
    pd.testing.assert_frame_equal(client.sql(TYPED_QUERY), expected)
    pd.testing.assert_frame_equal(client.sql(f"{TYPED_QUERY} LIMIT 0"), expected[:0])


def test_dataframe_keeps_repeated_column_names_and_nested_values(client):
    frame = client.sql("""SELECT ARRAY[1, 2] AS a, '{"b": "5%"}'::jsonb AS a""")
    assert list(frame.columns) == ["a", "a"]
    assert frame.iloc[0].tolist() == [[1, 2], {"b": "5%"}]


def test_query_resolves_tables_in_nightscore_and_public_schemas(database, client):
    execute_sql(database, "CREATE TABLE public.teams AS SELECT 'kitchen' AS name")
    frame = client.sql("SELECT name, (SELECT count(*) FROM review_scores) FROM teams")
    assert frame.to_dict("records") == [{"name": "kitchen", "count": 0}]


def test_result_spans_several_batches(client):
    row_count = 2 * FETCH_BATCH_SIZE + 1
    query = f"SELECT generate_series(1, {row_count}) AS number"
    with client.stream_sql(query) as rows:
        assert [len(batch) for batch in rows.batches] == [FETCH_BATCH_SIZE, FETCH_BATCH_SIZE, 1]
    assert client.sql(query)["number"].tolist() == list(range(1, row_count + 1))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM incoming", "only reads"),
        ("SELECT 1; COMMIT; DELETE FROM incoming", "only reads"),
        ("WITH deleted AS (DELETE FROM incoming RETURNING 1) TABLE deleted", "read-only"),
        ("TABLE missing_table", "missing_table"),
    ],
)
def test_invalid_or_writing_query_is_rejected(database, client, query, message):
    execute_sql(database, "INSERT INTO incoming (text) VALUES ('kept')")
    with pytest.raises(InputError, match=message):
        client.sql(query)
    assert fetch_column(database, "SELECT text FROM incoming") == ["kept"]


@pytest.mark.parametrize(
    "query",
    [
        "EXPLAIN ANALYZE CREATE TABLE public.copy AS SELECT 1",
        "EXPLAIN ANALYZE CREATE TEMP TABLE copy AS SELECT 1",
        "SELECT lo_create(0)",
        "SELECT pg_stat_reset()",
    ],
)
def test_query_has_no_privilege_to_write(database, client, query):
    with pytest.raises(InputError, match=r"permission denied|read-only|only reads"):
        client.sql(query)
    query = "SELECT to_regclass('public.copy'), count(*) FROM pg_largeobject_metadata"
    assert execute_sql(database, query) == [(None, 0)]


def test_json_output_is_valid_and_keeps_repeated_columns(cli):
    query = "SELECT 1 AS a, 'NaN'::float8 AS a, 'Infinity'::numeric AS a_2, '{NaN,1}'::real[] AS a"
    assert json.loads(cli("sql", query, "--json").out, parse_constant=pytest.fail) == [
        {"a": 1, "a_3": None, "a_2": None, "a_4": [None, 1]}
    ]


def test_interrupt_cancels_the_query_on_the_server(database, tmp_path):
    query = """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event = 'PgSleep'"""
    command = [COMMAND, "sql", "SELECT pg_sleep(600)"]
    env = build_environment(tmp_path / "home", database)
    # A shell's background job ignores SIGINT, which the child would inherit.
    enable_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, env=env, stderr=subprocess.PIPE, text=True, preexec_fn=enable_sigint
    ) as process:
        try:
            wait_until(lambda: fetch_column(database, query) == [1])
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert fetch_column(database, query) == [0]
