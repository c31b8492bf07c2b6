"""Loads the sample of each kind of export, and nightscore's own export."""

import json

import pytest

from helpers.support import ROOT, fetch_column, get_nonzero_counts, ingest_file, write_csv

CASES_DIRECTORY = ROOT / "tests" / "data" / "cases" / "exports"
CASES = json.loads((CASES_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
SELECT_FIELDS = """
SELECT row(
    source, external_id, product, reviewed_at, day, rating, rating_share, title, text, label,
    tone_label, country, app_version, language, metadata, date_is_approximate
)::text FROM review_scores ORDER BY 1
"""


def test_every_case_gives_its_expected_result(database):
    results = {}
    for index, case in enumerate(CASES):
        for name in case["files"]:
            ingest_file(database, CASES_DIRECTORY / name, source=f"case{index}")
        query = case["query"].format(source=f"case{index}")
        results[case["kind"]] = str(fetch_column(database, query)[0])
    assert results == {case["kind"]: case["expected"] for case in CASES}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_own_export_loads_back_whole(database, new_database, client, tmp_path, suffix):
    rows = [
        ("a", "=Great", 9, "March 2026", "Kettle", "fr", "4.2", "French", 'Pixel "8"'),
        ("b", "Broke at once", 2, "NA", "", "", "", "", ""),
    ]
    header = "id,text,rating,date,product,country,app_version,language,device"
    ingest_file(database, write_csv(tmp_path / "a.csv", header, rows), source="shop")
    rows = [("ann", "It came on Tuesday", "neutral"), ("bob", "Loud but quick", "mixed")]
    ingest_file(database, write_csv(tmp_path / "b.csv", "author,text,label", rows), source="survey")
    path = tmp_path / f"export{suffix}"
    client.export(path)

    other_database = new_database()
    assert get_nonzero_counts(ingest_file(other_database, path)) == {"new": 4}
    assert fetch_column(other_database, SELECT_FIELDS) == fetch_column(database, SELECT_FIELDS)
    assert ingest_file(database, path).new == 0


def test_text_and_constant_flags_are_repeatable(database, cli, tmp_path):
    path = write_csv(tmp_path / "a.csv", "first,second,build", [("Light", "Loud", "4.2")])
    flags = "--text second --text first --app-version build --constant product=A --constant team=b"
    output = cli("ingest", path, *flags.split())
    assert "text = 'second', 'first'" in output.out + output.err
    query = "SELECT ARRAY[text, app_version, product, metadata->>'team'] FROM review_scores"
    assert fetch_column(database, query) == [["Loud\n\nLight", "4.2", "A", "b"]]
    assert "FIELD=VALUE" in cli("ingest", path, "--constant", "product", status=2).err


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_exported_review_without_date_keeps_its_day(
    database, new_database, client, tmp_path, suffix
):
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,text", [("a", "Works well")]))
    fetch_column(database, "UPDATE reviews SET day = '2026-03-04' RETURNING id")
    client.export(path := tmp_path / f"export{suffix}")

    other_database = new_database(time_zone="America/Los_Angeles")
    query = "SELECT row(reviewed_at, day)::text FROM review_scores"
    ingest_file(other_database, path)
    assert fetch_column(other_database, query) == ["(,2026-03-04)"]
    path = write_csv(tmp_path / "b.csv", "id,text", [("a", "It broke")])
    ingest_file(other_database, path, overwrite=True)
    assert fetch_column(other_database, query) == ["(,2026-03-04)"]
