"""`nightscore.predict`, `Client.predict` and the `predict` command."""

import csv
import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nightscore
from helpers.released_formats import FIXTURE_DIRECTORY
from helpers.support import (
    CASES,
    build_environment,
    execute_sql,
    fetch_column,
    ingest_file,
    run_command,
    score_reviews,
    write_csv,
)
from nightscore.errors import InputError
from nightscore.tasks.scoring import predict as predict_task

POSITIVE, NEGATIVE = "Excellent, I love it", "Terrible.\nA waste of money"
OUTPUT_COLUMNS = [
    "status",
    "sentiment",
    "probability",
    "uncertain",
    "language",
    "tone",
    "stars",
    "topics",
]
LINEAR_ARCHIVE = FIXTURE_DIRECTORY / "models" / "naive-bayes.zip"
RELEASED = json.loads((FIXTURE_DIRECTORY / "models" / "expected.json").read_text())
READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype={"id": str}),
    ".jsonl": lambda path: pd.read_json(path, lines=True, dtype={"id": str}),
    ".parquet": pd.read_parquet,
    ".xlsx": lambda path: pd.read_excel(path, engine="openpyxl", dtype={"id": str}),
}


@pytest.fixture
def client_without_database(tmp_path):
    with nightscore.Client(nightscore.Settings(home=tmp_path / "home")) as client:
        yield client
    assert not (tmp_path / "home").exists()


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_predict_keeps_series_index_and_accepts_missing_values(dtype, tmp_path):
    texts = pd.Series([POSITIVE, None, NEGATIVE], index=["b", "a", "a"], dtype=dtype)
    environment = dict(os.environ)

    frame = nightscore.predict(texts)

    assert frame.index.equals(texts.index)
    assert frame.columns.tolist() == OUTPUT_COLUMNS
    assert frame["status"].tolist() == ["scored", "no_text", "scored"]
    assert frame["sentiment"].dropna().tolist() == ["positive", "negative"]
    assert frame.iloc[1, 1:].isna().all()
    assert os.environ == environment and not (tmp_path / "home").exists()


@pytest.mark.parametrize("convert", [list, tuple, iter, np.array, pa.array])
def test_predict_accepts_any_sequence(convert):
    frame = nightscore.predict(convert([POSITIVE, NEGATIVE]))
    assert frame["sentiment"].to_dict() == {0: "positive", 1: "negative"}


@pytest.mark.parametrize("texts", [[], [None, np.nan, pd.NA, "\0"], pd.Series([np.nan])])
def test_column_types_do_not_depend_on_input(texts):
    frame = nightscore.predict(texts)

    assert frame["status"].tolist() == ["no_text"] * len(texts)
    assert frame.dtypes.equals(nightscore.predict([POSITIVE]).dtypes)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (POSITIVE, "received str"),
        (None, "received NoneType"),
        ({POSITIVE}, "received set"),
        (pd.DataFrame({"review": [POSITIVE]}), "received DataFrame"),
        ([POSITIVE, 5], "received int at position 1"),
        ([[POSITIVE]], "received list at position 0"),
    ],
)
def test_predict_rejects_other_types(texts, message):
    with pytest.raises(InputError, match=message):
        nightscore.predict(texts)


def test_archive_is_loaded_once_and_again_after_it_changes(tmp_path, monkeypatch):
    path, load_model, loaded_archives = tmp_path / "model.zip", predict_task.load_model, []

    def record_load(content):
        loaded_archives.append(content)
        return load_model(content)

    predict_task._load_archive.cache_clear()
    monkeypatch.setattr(predict_task, "load_model", record_load)
    for architecture in ("naive-bayes", "naive-bayes", "tfidf"):
        path.write_bytes(LINEAR_ARCHIVE.with_stem(architecture).read_bytes())
        actual = nightscore.predict(RELEASED["texts"], model=str(path))["probability"].tolist()
        assert actual == pytest.approx(RELEASED["probabilities"][architecture], abs=1e-4)
    assert len(loaded_archives) == 2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("missing.zip", "model='missing.zip'"),
        (CASES / "markup.csv", "not a nightscore model"),
        (2, "model_version"),
    ],
)
def test_predict_rejects_invalid_model(model, message):
    with pytest.raises(InputError, match=message):
        nightscore.predict([POSITIVE], model=model)


def test_client_uses_live_model_or_requested_version(client):
    texts = RELEASED["texts"]
    starter_frame = nightscore.predict(texts)
    pd.testing.assert_frame_equal(client.predict(texts), starter_frame)

    client.import_model(LINEAR_ARCHIVE)
    client.promote_model(2)

    expected = RELEASED["probabilities"]["naive-bayes"]
    assert client.predict(texts)["probability"].tolist() == pytest.approx(expected, abs=1e-4)
    pd.testing.assert_frame_equal(client.predict(texts, model_version=1), starter_frame)


def test_client_without_database_has_only_the_starter(client_without_database):
    [prediction] = client_without_database.predict_records([POSITIVE], model_version=1)
    assert prediction.sentiment == "positive"
    with pytest.raises(InputError, match="no model 2"):
        client_without_database.predict([POSITIVE], model_version=2)


def test_json_and_frame_have_equal_outputs(cli):
    text = "The staff were very friendly to us. Sadly the bathroom was filthy."

    record = json.loads(cli("predict", text, "--json").out)

    assert [record] == nightscore.predict([text]).to_dict("records")
    assert list(record["topics"][0]) == ["topic", "sentiment", "probability", "passage"]
    assert "staff (praise)" in cli("predict", text).out


def test_command_creates_no_database(tmp_path):
    process = run_command(build_environment(tmp_path / "home"), "predict", POSITIVE)

    assert process.stdout.startswith("positive  0.9") and process.stderr == ""
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("suffix", READERS)
def test_output_file_has_every_input_row_and_column(client_without_database, tmp_path, suffix):
    rows = [("007", POSITIVE, "é"), ("007", POSITIVE, "é"), ("008", "", "x"), ("1", NEGATIVE, "y")]
    input_path = write_csv(tmp_path / "in.csv", "id,review,unused", rows)

    result = client_without_database.predict_file(input_path, tmp_path / f"out{suffix}")

    frame = READERS[suffix](result.path)
    assert (result.rows, result.added_columns) == (4, OUTPUT_COLUMNS)
    assert frame.columns.tolist() == ["id", "review", "unused", *OUTPUT_COLUMNS]
    assert list(frame.iloc[:, :3].fillna("").itertuples(index=False)) == rows
    assert frame["sentiment"].fillna("").tolist() == ["positive", "positive", "", "negative"]


def test_rows_stay_aligned_across_batches(client_without_database, tmp_path):
    is_positive = np.random.default_rng(0).random(25_000) < 0.5
    records = [{"review": POSITIVE if value else NEGATIVE} for value in is_positive]
    records[-1]["late_key"] = "x"
    input_path = tmp_path / "in.jsonl"
    input_path.write_text("\n".join(map(json.dumps, records)))

    result = client_without_database.predict_file(input_path, tmp_path / "out.parquet")

    assert pq.read_metadata(result.path).num_row_groups > 1
    frame = pd.read_parquet(result.path)
    np.testing.assert_array_equal(frame["sentiment"] == "positive", is_positive)
    assert frame["late_key"].dropna().to_dict() == {24_999: "x"}


def test_colliding_column_names_get_prefix(client_without_database, tmp_path):
    header = "review,Sentiment,status,predicted_status"
    input_path = write_csv(tmp_path / "in.csv", header, [(POSITIVE, "negative", "open", "closed")])

    result = client_without_database.predict_file(input_path, tmp_path / "out.csv")

    [row] = read_csv_rows(result.path)
    assert (row["Sentiment"], row["predicted_sentiment"]) == ("negative", "positive")
    assert (row["status"], row["predicted_status"]) == ("open", "closed")
    assert row["predicted_predicted_status"] == "scored"


def test_file_scores_equal_stored_scores(database, model, cli, tmp_path):
    titles = ["", "Five Stars", "Terrible Trouble", "Awful, broken, useless"]
    rows = [(n, title, "It came on Monday.", " Terrible Trouble") for n, title in enumerate(titles)]
    input_path = write_csv(tmp_path / "in.csv", "review_id,title,review,product", rows)

    output = cli("predict", "--file", input_path, "--out", tmp_path / "out.csv", "--json").out

    assert json.loads(output)["rows"] == 4
    assert execute_sql(database, "TABLE reviews") == []
    ingest_file(database, input_path)
    score_reviews(database, model)
    expected = fetch_column(database, "SELECT probability FROM scores ORDER BY review_id")
    actual = [float(row["probability"]) for row in read_csv_rows(tmp_path / "out.csv")]
    assert actual == pytest.approx(expected, abs=1e-4)


def test_text_flag_selects_column(cli, tmp_path):
    input_path = write_csv(tmp_path / "in.csv", "review,reply", [(NEGATIVE, POSITIVE)])

    output = cli("predict", "--file", input_path, "--out", tmp_path / "out.csv", "--text", "reply")

    assert "Wrote 1 row" in output.out
    assert read_csv_rows(tmp_path / "out.csv")[0]["sentiment"] == "positive"


def test_malformed_row_keeps_its_position_and_is_reported(cli, tmp_path):
    input_path = tmp_path / "in.jsonl"
    lines = [json.dumps({"review": POSITIVE}), '{"review": ', json.dumps({"review": NEGATIVE})]
    input_path.write_text("\n".join(lines))

    output = cli("predict", "--file", input_path, "--out", tmp_path / "out.csv")

    sentiments = [row["sentiment"] for row in read_csv_rows(tmp_path / "out.csv")]
    assert sentiments == ["positive", "", "negative"]
    assert "line 2" in output.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--file in.csv", "--file requires --out"),
        ("--out out.csv", "--out requires --file"),
        ("--text good", "--text requires --file"),
        ("good --file in.csv --out out.csv", "combined with TEXT"),
        ("--explain --file in.csv --out out.csv", "combined with --explain"),
        ("--file in.csv --out out.pdf", ".parquet"),
        ("--file in.csv --out ./in.csv", "is the input file"),
        ("--file i*.csv --out in.csv", "is the input file"),
        ("--file *.csv --out out.csv", "matches 2"),
        ("--file missing.csv --out out.csv", "missing.csv"),
        ("--file in.csv --out out.csv --text body", "body"),
    ],
)
def test_invalid_arguments_change_no_file(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    paths = [write_csv(tmp_path / name, "review", [(POSITIVE,)]) for name in ("in.csv", "out.csv")]
    expected = [path.read_bytes() for path in paths]

    assert message in cli("predict", *arguments.split(), status=2).err
    assert [path.read_bytes() for path in paths] == expected
