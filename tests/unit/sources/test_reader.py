from pathlib import Path

import pytest

from nightscore.sources.fields import ROLES

REPOSITORY_ROOT = Path(__file__).parents[3]


@pytest.fixture
def read_case(read_path):
    return lambda name: read_path(REPOSITORY_ROOT / "tests" / "data" / "cases" / name)


def test_null_markers_are_text_and_ids_keep_leading_zeros(read_case):
    result = read_case("null_words.csv")
    assert result["external_id"] == ["007", "7", "8", "9"]
    assert result["text"] == ["N/A", "None", "null", "Works as promised"]


def test_stray_quotes_do_not_merge_rows(read_case):
    result = read_case("stray_quote.tsv")
    assert result["text"] == ['"great little speaker', "broke in a week", 'get the 5" one instead']
    assert result["label"] == [True, False, False]


def test_reads_european_excel_csv(read_case):
    result = read_case("excel_semicolon.csv")
    assert result["text"] == ["Lovely café, kind staff", "Cold soup and a long wait"]
    assert result["rating"] == [4, 1]
    assert result.dates == ["2026-04-03", "2026-04-25"]
    assert result["line"] == [4, 5]
    assert not result.malformed


def test_extra_delimiter_rejects_row_instead_of_truncating_text(read_case):
    result = read_case("extra_delimiter.csv")
    assert result["external_id"] == ["1", "3"]
    assert [(row.line, row.raw) for row in result.malformed] == [(3, "2;good; but slow")]


def test_nul_and_lone_surrogate_are_sanitized(read_case):
    result = read_case("nul_and_surrogate.jsonl")
    assert result["text"] == ["fine really, I like it", "love it \ufffd", "\\."]
    assert result.reasons_by_line == {3: "not valid JSON"}


def test_markup_formulas_and_duplicates_are_preserved(read_case):
    assert read_case("markup.csv")["text"][1:4] == ["I <3 it and 2 > 1", "not a bad phone", "😍😍"]
    assert read_case("spreadsheet_formula.csv")["text"][0] == "=1+1 terrible"
    assert read_case("same_words.csv")["text"] == ["Great!"] * 3


def test_consecutive_exports_have_equal_layouts(read_case):
    first, second = read_case("edit_day1.csv"), read_case("edit_day2.csv")
    assert first.reader.layout == second.reader.layout
    assert first.dates + second.dates == ["2026-03-01", "2026-03-05"]


def test_example_file_has_no_warnings_or_malformed_rows(read_path):
    result = read_path(REPOSITORY_ROOT / "examples" / "reviews.csv")
    assert set(result.columns) == {*ROLES} - {"label", "updated", "language"}
    assert (len(result.rows), result["text"].count(None)) == (274, 3)
    assert not result.malformed
    assert not result.warnings


def test_description_reports_every_inferred_setting(read_content):
    result = read_content("text;stars;liked;date;votes\nGood;9;yes;25/03/2026;3\n")
    assert result.reader.get_description().model_dump(mode="json") == {
        "format": "csv",
        "encoding": "utf-8",
        "delimiter": ";",
        "columns": {"text": "text", "label": "liked", "rating": "stars", "date": "date"},
        "unused_columns": ["votes"],
        "label_meaning": {"yes": "positive"},
        "date_order": "day first",
        "scale": "1-10",
    }
