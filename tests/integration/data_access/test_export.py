import csv
import json
from datetime import UTC, datetime
from itertools import count

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from helpers.support import (
    CASES,
    EXAMPLE,
    execute_sql,
    fetch_column,
    ingest_file,
    score_reviews,
    write_csv,
)
from nightscore.errors import InputError
from nightscore.sources.formats.formula_escaping import unescape_formula
from nightscore.sources.inference.column_aliases import REJECT_ID
from nightscore.sql import table_stream
from nightscore.tasks.data_access.export import ExportFilters, export_reviews

FORMULAS = ["=1+1 terrible", "<img src=x> **bold** ![a](x.png) great"]
special_strings = st.sampled_from(
    ["\\.", "\n\\.\n", '"', "\\N", "N/A", "=1", "'", "\r", "\u2028", "\ufeff"]
)
text_fragments = st.lists(
    special_strings | st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=3
)
# A cell that is only `\N` is a database's null marker, and is read as empty.
non_blank_texts = text_fragments.map("".join).filter(lambda text: text.strip() not in ("", "\\N"))
source_counter = count()


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(non_blank_texts, min_size=1, max_size=25), st.sampled_from(["csv", "jsonl", "parquet"])
)
def test_any_text_round_trips_through_ingest_and_export(database, tmp_path, texts, extension):
    source = f"s{next(source_counter)}"
    path = tmp_path / f"in.{extension}"
    records = [{"review_id": f"r{n}", "review": text} for n, text in enumerate(texts)]
    if extension == "csv":
        write_csv(path, "review_id,review", (record.values() for record in records))
    elif extension == "jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        parquet.write_table(pa.Table.from_pylist(records), path)
    assert ingest_file(database, path, source=source).new == len(texts)

    for extension in ("csv", "jsonl", "parquet"):
        export_reviews(database, tmp_path / f"out.{extension}", ExportFilters(source=source))
    assert parquet.read_table(tmp_path / "out.parquet")["text"].to_pylist() == texts
    lines = (tmp_path / "out.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["text"] for line in lines] == texts
    rows = csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig", newline=""))
    assert unescape_formula(pa.array([row["text"] for row in rows])).to_pylist() == texts


def test_spreadsheet_export_writes_formulas_as_text(database, cli, tmp_path):
    ingest_file(database, CASES / "spreadsheet_formula.csv")
    extra_texts = ["{=1+1}", "http://localhost/", "<r><t>markup</r>", "bell \x07"]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", enumerate(extra_texts)))
    cli("export", tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    cells = [row[[cell.value for cell in header].index("text")] for row in rows]
    assert [cell.value for cell in cells[:5]] == FORMULAS + extra_texts[:3]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}

    cli("export", tmp_path / "out.csv")
    assert '"\'=1+1 terrible"' in (tmp_path / "out.csv").read_text()


def test_filters_select_rows(database, cli, model, tmp_path):
    ingest_file(database, EXAMPLE)
    score_reviews(database, model)
    [product] = fetch_column(database, "SELECT min(product) FROM reviews")
    days = fetch_column(database, "SELECT DISTINCT day FROM reviews ORDER BY 1")
    since, until = days[5], days[-5]
    flags = ("--product", product, "--sentiment", "negative", "--since", since, "--until", until)
    cli("export", tmp_path / "out.parquet", *flags)
    expected = fetch_column(
        database,
        f"SELECT review_id FROM review_scores WHERE product = '{product}' "
        f"AND sentiment = 'negative' AND day BETWEEN '{since}' AND '{until}' ORDER BY 1",
    )
    assert parquet.read_table(tmp_path / "out.parquet")["review_id"].to_pylist() == expected != []


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.xlsx", "32,767"), ("out.txt", ".csv"), ("no/out.csv", "Cannot write")],
)
def test_failed_export_leaves_no_file(database, cli, tmp_path, name, message):
    ingest_file(database, write_csv(tmp_path / "a.csv", "review", [["long " * 9000]]))
    assert message in cli("export", tmp_path / name, status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "home"]


def test_export_preserves_mode_of_existing_file(database, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", "review", [["Lovely kettle"]]))
    private_path, link_path = tmp_path / "private.csv", tmp_path / "link.csv"
    private_path.touch(0o600)
    link_path.symlink_to(private_path)
    export_reviews(database, link_path, ExportFilters())
    assert "Lovely kettle" in private_path.read_text()
    assert private_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("method", "expected_columns"),
    [
        (
            "export",
            "review_id source external_id product reviewed_at day rating title text label status "
            "sentiment probability uncertain model_version run_id scored_at rating_share tone "
            "predicted_stars language country app_version metadata date_is_approximate "
            "tone_label topics",
        ),
        (
            "export_rejects",
            f"{REJECT_ID} reason source file line id text title product author date updated rating "
            "rating_scale label raw country app_version language metadata tone_label",
        ),
    ],
)
def test_empty_export_has_all_columns(client, tmp_path, method, expected_columns):
    result = getattr(client, method)(str(tmp_path / "out.parquet"))
    assert result.rows == 0
    assert parquet.read_schema(result.path).names == expected_columns.split()


@pytest.mark.parametrize("name", ["sentiment", "status", "since", "until"])
def test_invalid_filter_is_rejected(client, tmp_path, name):
    with pytest.raises(InputError, match=f"`{name}`.*Received 'other'"):
        client.export(tmp_path / "out.csv", **{name: "other"})


def test_export_has_metadata_and_topics_as_json(database, client, model, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [(1, "Poor"), (2, "Good")]))
    score_reviews(database, model)
    execute_sql(
        database,
        """UPDATE reviews SET metadata = '{"a": "b\\"c"}' WHERE external_id = '1';
        DELETE FROM review_topics;
        INSERT INTO review_topics (review_id, probability, topic, sentiment, passage)
        SELECT min(id), 0.5, 'price', 'negative', 'Poor' FROM reviews""",
    )
    topic = {"topic": "price", "sentiment": "negative", "probability": 0.5, "passage": "Poor"}
    lines = client.export(tmp_path / "out.jsonl").path.read_text().splitlines()
    rows = list(map(json.loads, lines))
    assert [(row["metadata"], row["topics"]) for row in rows] == [
        ({"a": 'b"c'}, [topic]),
        (None, []),
    ]
    filtered_path = client.export(tmp_path / "filtered.jsonl", source="default").path
    assert filtered_path.read_text().splitlines() == lines
    row = parquet.read_table(client.export(tmp_path / "out.parquet").path).to_pylist()[0]
    assert (json.loads(row["metadata"]), json.loads(row["topics"])) == ({"a": 'b"c'}, [topic])


def test_stream_keeps_values_across_blocks_and_can_be_abandoned(database, monkeypatch):
    query = r"""SELECT E'\uFEFF"a\n' || n AS text, '' AS empty, NULL AS missing, n % 2 = 0 AS flag,
                       timestamptz '2026-01-01 12:00:00.5Z' AS instant
                FROM generate_series(1, 1000) AS n""".replace("%", "%%")
    monkeypatch.setattr(table_stream, "get_query", lambda name: query)
    monkeypatch.setattr(table_stream, "_BLOCK_BYTES", 500)
    instant = datetime(2026, 1, 1, 12, 0, 0, 500_000, UTC)
    with (
        database.transaction() as transaction,
        table_stream.stream_query_tables(transaction, "") as (_, tables),
    ):
        rows = [tuple(row.values()) for table in tables for row in table.to_pylist()]
    assert rows == [(f'\ufeff"a\n{n}', "", None, n % 2 == 0, instant) for n in range(1, 1001)]
    with (
        pytest.raises(InputError),
        database.transaction() as transaction,
        table_stream.stream_query_tables(transaction, "") as (_, tables),
    ):
        next(tables)
        raise InputError
