"""The commands that need no Prefect server, run through the argument parser."""

import io
import json
import sys

import pytest

from helpers.support import (
    CASES,
    EXAMPLE,
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    write_csv,
    write_labelled_csv,
)


def test_dry_run_prints_the_detected_format_and_stores_nothing(database, cli):
    stdout = cli("ingest", "--dry-run", CASES / "excel_semicolon.csv").out
    assert all(part in stdout for part in ("utf-8", "';'", "day first", "café", "2026-04-25"))
    assert execute_sql(database, "SELECT FROM loads UNION ALL SELECT FROM runs") == []


def test_invalid_file_fails_the_command_and_other_files_load(database, cli, tmp_path):
    invalid_path = write_csv(
        tmp_path / "invalid_path.csv", "id,stars,price", [(11, 5, 9.5), (13, 4, 12)]
    )
    output = cli("ingest", invalid_path, CASES / "same_words.csv", "--json", status=2)
    assert "--text" in output.err and json.loads(output.out)["new"] == 3
    assert fetch_column(database, "SELECT status FROM runs") == ["failed"]


def test_missing_file_prevents_all_loads(database, cli):
    assert "no such file" in cli("ingest", EXAMPLE, "missing.csv", status=2).err
    assert execute_sql(database, "TABLE reviews") == []


def test_predict_scores_each_stdin_line_in_order(cli, monkeypatch):
    lines = "\ufeffI love it\r\n\nAwful \u2028 rubbish\n"
    lines += "Ужасный товар, сломался на второй день, никому не советую\n"
    lines += "Απαίσιο προϊόν, χάλασε τη δεύτερη μέρα, δεν το συνιστώ σε κανέναν"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    results = [json.loads(line) for line in cli("predict", "--json").out.splitlines()]
    assert [(result["status"], result["sentiment"]) for result in results] == [
        ("scored", "positive"),
        ("no_text", None),
        ("scored", "negative"),
        ("scored", "negative"),
        ("unsupported_language", None),
    ]


def test_predict_explain_prints_passage_contributions(cli):
    text = "The screen is wonderful. The battery is terrible and useless."
    positive_passage, negative_passage = json.loads(
        cli("predict", "--explain", "--json", text).out
    )["passages"]
    assert (
        "wonderful" in positive_passage["text"]
        and positive_passage["push"] > 0 > negative_passage["push"]
    )
    assert "no model 9" in cli("predict", "--model", 9, text, status=2).err


def test_evaluate_measures_labelled_rows_with_text_and_stores_nothing(database, cli, tmp_path):
    reviews = list(generate_plain_reviews(40))
    reviews[:4] = [(text, not positive) for text, positive in reviews[:4]]
    path = write_labelled_csv(tmp_path / "a.csv", [*reviews, ("", True)])
    metrics = json.loads(cli("evaluate", path, "--json").out)
    assert (metrics["rows"], metrics["accuracy"]) == (40, 0.9)
    assert {"balanced_accuracy", "auc", "ece"} <= metrics.keys()
    assert execute_sql(database, "TABLE reviews") == []
    assert "--label" in cli("evaluate", CASES / "same_words.csv", status=2).err


def test_sql_prints_csv_when_piped_and_json_on_request(database, cli):
    ingest_file(database, CASES / "spreadsheet_formula.csv")
    query = "SELECT text, -1 AS n FROM review_scores WHERE text LIKE '=%';"
    assert cli("sql", query).out == "text,n\n'=1+1 terrible,-1\n"
    assert json.loads(cli("sql", query, "--json").out) == [{"text": "=1+1 terrible", "n": -1}]
    assert len(cli("sql", "SELECT generate_series(1, 12000)").out.splitlines()) == 12_001
    assert cli("sql", "SELECT 1 AS one WHERE false").out == "one\n"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM reviews",
        "DELETE FROM reviews RETURNING id",
        "WITH deleted AS (DELETE FROM reviews RETURNING 1) SELECT * FROM deleted",
        "COMMIT; DELETE FROM nightscore.reviews; SELECT 1",
        "SELECT * FROM no_such_table",
    ],
)
def test_sql_cannot_write(database, cli, query):
    ingest_file(database, CASES / "same_words.csv")
    assert cli("sql", query, status=2).err.startswith("Error: Postgres: ")
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [3]


def test_status_counts_and_fails_when_the_nightly_run_is_overdue(database, cli):
    assert json.loads(cli("status", "--json").out)["reviews"] == 0
    ingest_file(database, CASES / "nul_and_surrogate.jsonl")
    result = json.loads(cli("status", "--json").out)
    assert (result["reviews"], result["pending"], result["rejects"]) == (3, 3, 1)
    assert json.loads(cli("loads", "--json").out)[0]["rejected"] == 1
    execute_sql(
        database,
        "INSERT INTO run_log (kind, finished_at) VALUES ('nightly', now() - interval '2 days')",
    )
    assert "STALE_AFTER_HOURS" in cli("status", status=1).err


def test_invalid_setting_error_omits_the_value(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nightscore.toml").write_text('databse_url = "postgresql://a:hunter2@localhost/c"')
    message = cli("status", status=2).err
    assert "databse_url" in message and "hunter2" not in message
