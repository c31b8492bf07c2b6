import json

import openpyxl
import pytest

from helpers.scored_reviews import build_reviews, insert_reviews
from helpers.support import (
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    score_reviews,
    write_csv,
    write_labelled_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.errors import InputError


@pytest.fixture
def mislabelled_reviews(database, model, tmp_path):
    """Ingest and score reviews whose labels are all inverted."""
    reviews = [(text, not positive) for text, positive in generate_plain_reviews(60)]
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews))
    score_reviews(database, model)
    return reviews


def test_sheet_has_disputed_and_uncertain_reviews_but_no_holdout(
    database, cli, mislabelled_reviews, tmp_path
):
    execute_sql(database, "UPDATE scores SET uncertain = true WHERE review_id % 2 = 0")
    execute_sql(database, "UPDATE reviews SET label = NOT label WHERE id % 4 IN (0, 1)")
    cli("labels", "export", tmp_path / "sheet.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "sheet.jsonl").read_text().splitlines()]
    expected_ids = fetch_column(
        database, "SELECT id FROM examples WHERE side <> 'holdout' AND id % 4 <> 1"
    )
    assert {row["review_id"] for row in rows} == set(expected_ids) and len(expected_ids) < 45
    assert [row["why"] for row in rows[:4]] == ["disputed", "uncertain"] * 2


def test_correction_overrides_file_label_until_text_is_edited(
    database, cli, mislabelled_reviews, tmp_path
):
    path = tmp_path / "sheet.xlsx"
    cli("labels", "export", path, "--limit", 3)
    workbook = openpyxl.load_workbook(path)
    header, first, second, _ = workbook.active
    column_indices = {cell.value: index for index, cell in enumerate(header)}
    for row in (first, second):
        row[column_indices["label"]].value = f" {row[column_indices['model_says']].value.title()}"
    workbook.save(path)
    result = json.loads(cli("labels", "import", path, "--json").out)
    assert result == {"corrected": 2, "unchanged": 0, "outdated": 0, "blank": 1}
    agreement_query = "SELECT count(*) FROM review_scores WHERE label = sentiment"
    assert fetch_column(database, agreement_query) == [2]

    edited = [
        (f"{text} Edit." if text == first[column_indices["text"]].value else text, is_positive)
        for text, is_positive in mislabelled_reviews
    ]
    assert ingest_file(database, write_labelled_csv(tmp_path / "a.csv", edited)).updated == 1
    correction_query = (
        "SELECT count(*) FROM examples e JOIN reviews r USING (id) WHERE e.label <> r.label"
    )
    assert fetch_column(database, correction_query) == [1]
    result = json.loads(cli("labels", "import", path, "--json").out)
    assert (result["unchanged"], result["outdated"]) == (1, 1)


def test_cp1252_csv_sheet_is_imported_only_if_every_label_is_valid(
    database, cli, mislabelled_reviews, tmp_path
):
    cli("labels", "export", tmp_path / "sheet.jsonl", "--limit", 2)
    first, second = (json.loads(line)["reference"] for line in (tmp_path / "sheet.jsonl").open())
    path = tmp_path / "sheet.csv"
    content = f"reference;label;title;text\r\n{first};pos;;café\r\n{second};%s;;b\r\n;;;\r\n"
    path.write_bytes((content % "maybe").encode("cp1252"))
    assert second in cli("labels", "import", path, status=2).err
    assert execute_sql(database, "TABLE corrections") == []
    path.write_bytes((content % "NEGATIVE").encode("cp1252"))
    assert "2 labels saved" in cli("labels", "import", path).out


def test_correct_label_saves_sentiment_and_validates_arguments(database, client, tmp_path):
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", [("Lovely kettle", True)]))
    [review_id] = fetch_column(database, "SELECT review_id FROM review_scores")
    for sentiment in ("negative", "positive"):
        client.correct_label(review_id, sentiment)
        assert fetch_column(database, "SELECT label FROM review_scores") == [sentiment]
    with pytest.raises(InputError, match=r"`tone`.*Received True"):
        client.correct_label(review_id, True)
    with pytest.raises(InputError, match="review_id=999"):
        client.correct_label(999, "positive")


def test_sheet_corrects_tones_and_topics(database, client, tmp_path):
    insert_reviews(database, build_reviews(40, complaint="price", praise="design"))
    execute_sql(database, "UPDATE scores SET uncertain = true")
    client.export_labels(tmp_path / "sheet.jsonl", limit=3)
    rows = [json.loads(line) for line in (tmp_path / "sheet.jsonl").read_text().splitlines()]
    assert (rows[0]["model_complaints"], rows[0]["model_praise"]) == ("price", "design")
    cells = [("Neutral", "none", "none"), ("mixed", "", ""), ("", "Support, price", "")]
    sheet = [(row["reference"], *row_cells) for row, row_cells in zip(rows, cells, strict=True)]
    path = write_csv(tmp_path / "sheet.csv", "reference,label,complaints,praise", sheet)

    assert client.import_labels(path).corrected == 3
    assert client.import_labels(path).unchanged == 3
    assert execute_sql(
        database, "SELECT tone_negative, tone_neutral, tone_mixed FROM daily_sentiment"
    ) == [(38, 1, 1)]
    assert execute_sql(
        database, "SELECT topic, positive, negative FROM daily_topics ORDER BY 1"
    ) == [("design", 39, 0), ("price", 0, 39), ("support", 0, 1)]
    assert fetch_column(database, "SELECT DISTINCT tone FROM scores") == ["negative"]

    with pytest.raises(InputError, match="unknown topic 'colour'"):
        client.correct_label(rows[2]["review_id"], "positive", praise=["colour"])
    assert fetch_column(database, "SELECT positive FROM daily_sentiment") == [0]
    assert_daily_totals_are_exact(database)


def test_edit_of_title_only_review_sets_correction_aside_until_undone(database, client, tmp_path):
    def load_title(title):
        rows = [("a", title, ""), ("b", "Fine", "It boils water, as a kettle should.")]
        return ingest_file(database, write_csv(tmp_path / "a.csv", "id,title,review", rows))

    query = """SELECT tone_label, (SELECT count(*) FROM counted_topics)
        FROM review_scores WHERE external_id = 'a'"""
    load_title("Love it")
    [review] = client.get_reviews(fetch_column(database, "SELECT min(id) FROM reviews"))
    client.correct_label(review.review_id, "positive", praise=["design"])
    assert load_title("Hate it now").updated == 1
    assert execute_sql(database, query) == [(None, 0)]
    with pytest.raises(InputError, match="was edited"):
        client.correct_label(review.review_id, "positive", content_hash=review.content_hash)
    client.undo(client.list_loads()[0].load)
    assert execute_sql(database, query) == [("positive", 1)]
    assert_daily_totals_are_exact(database)
