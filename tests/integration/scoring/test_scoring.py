import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from helpers.support import (
    CASES,
    EXAMPLE,
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    score_reviews,
    wait_until,
    write_csv,
    write_labelled_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.models.loading import load_starter
from nightscore.tasks.maintenance.vacuum import run_table_maintenance
from nightscore.tasks.scoring import batch
from nightscore.tasks.scoring.pending import count_pending, score_pending


def test_example_is_scored_once_and_agrees_with_its_ratings(database, model):
    ingest_result = ingest_file(database, EXAMPLE)
    [no_text] = fetch_column(
        database, "SELECT count(*) FROM review_scores WHERE status = 'no_text'"
    )
    assert score_reviews(database, model).scored == ingest_result.new - no_text
    assert score_reviews(database, model).scored == 0
    [accuracy] = fetch_column(database, "SELECT avg((sentiment = label)::int) FROM review_scores")
    assert accuracy > 0.8
    assert_daily_totals_are_exact(database)


def test_markup_is_ignored(database, model):
    ingest_file(database, CASES / "markup.csv")
    score_reviews(database, model)
    sentiments = fetch_column(database, "SELECT sentiment FROM review_scores ORDER BY review_id")
    assert sentiments == ["positive"] * 4 + ["negative"]


def test_every_output_is_stored_and_replaced_by_rescoring(database, model, tmp_path):
    title, text = "Very friendly staff", "Sadly the bathroom was filthy, with mould everywhere."
    rows = [(1, title, text), (2, "", "Muy malo"), (3, "", "Ruoka oli kylmää ja palvelu hidasta.")]
    ingest_file(database, write_csv(tmp_path / "a.csv", "review_id,title,review", rows))

    for _ in range(2):
        result = score_reviews(database, model)

        assert (result.scored, result.unsupported_language) == (2, 1)
        assert execute_sql(
            database,
            "SELECT status, language, tone, predicted_stars <= 3 FROM review_scores "
            "ORDER BY external_id",
        ) == [
            ("scored", "en", "mixed", True),
            ("scored", "es", "negative", True),
            ("unsupported_language", "fi", None, None),
        ]
        assert execute_sql(
            database, "SELECT topic, sentiment, passage FROM review_topics ORDER BY topic"
        ) == [("cleanliness", "negative", text), ("staff", "positive", title)]
        assert_daily_totals_are_exact(database)
        execute_sql(database, "INSERT INTO pending SELECT id, size, true FROM reviews")


@pytest.mark.parametrize("mode", ["fast", "accurate"])
def test_scoring_mode_selects_the_network(database, model, tmp_path, monkeypatch, mode):
    text = "Love the design but transfers fail half the time."
    ingest_file(database, write_csv(tmp_path / "a.csv", "review", [(text,)]))
    settings = database.settings.model_copy(update={"scoring_mode": mode})
    monkeypatch.setattr(database, "settings", settings)

    score_reviews(database, model)

    [actual] = fetch_column(database, "SELECT probability FROM scores")
    assert actual == pytest.approx(load_starter(mode).predict([text]).probability[0], abs=1e-5)
    assert actual != pytest.approx(load_starter().predict([text]).probability[0], abs=1e-3)


def test_edit_deletes_previous_score_immediately(database, model):
    ingest_file(database, CASES / "edit_day1.csv")
    score_reviews(database, model)
    assert fetch_column(database, "SELECT sentiment FROM scores") == ["positive"]
    ingest_file(database, CASES / "edit_day2.csv")
    assert execute_sql(database, "SELECT status, sentiment FROM review_scores") == [
        ("pending", None)
    ]
    score_reviews(database, model)
    assert fetch_column(database, "SELECT sentiment FROM scores") == ["negative"]
    assert_daily_totals_are_exact(database)


def test_score_is_kept_when_product_and_date_change(database, model, tmp_path):
    for product, day in (("Kettle", "2026-03-01"), ("Toaster", "2026-03-02")):
        rows = [("a", "Lovely", product, day)]
        path = write_csv(tmp_path / "a.csv", "id,review,product,date", rows)
        ingest_file(database, path, overwrite=True)
        scored = score_reviews(database, model).scored
    assert scored == 0
    assert execute_sql(database, "SELECT product, scored FROM daily_sentiment") == [("Toaster", 1)]


def test_title_is_scored_unless_it_repeats_rating_or_product(database, model, tmp_path):
    titles = ["", "Five Stars", "terrible trouble", "Awful, broken, useless"]
    rows = [(n, title, "It came on Monday.", "Terrible Trouble") for n, title in enumerate(titles)]
    ingest_file(database, write_csv(tmp_path / "a.csv", "review_id,title,review,product", rows))
    score_reviews(database, model)
    no_title, rating_title, product_title, informative_title = fetch_column(
        database, "SELECT probability FROM scores ORDER BY review_id"
    )
    assert [rating_title, product_title] == pytest.approx([no_title] * 2, abs=1e-4)
    assert informative_title < no_title - 0.05


def test_concurrent_scorers_split_queue_and_match_predict(
    database, model, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(batch, "BATCH_ROWS", 20)
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", generate_plain_reviews(300)))
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: score_reviews(database, model), range(3)))
    assert sum(run.scored for run in runs) == 300
    stored = execute_sql(database, "SELECT text, probability FROM review_scores LIMIT 5")
    lines = cli("predict", "--json", *(text for text, _ in stored)).out.splitlines()
    assert [json.loads(line)["probability"] for line in lines] == pytest.approx(
        [probability for _, probability in stored], abs=1e-4
    )


def test_rescore_since_leaves_only_older_reviews_in_the_queue(database, model, tmp_path):
    rows = [(n, "Lovely", f"2026-03-0{n}") for n in (1, 2, 3, 4)]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,date", rows))
    assert count_pending(database) == 4
    execute_sql(
        database,
        "UPDATE pending SET rescore = true, day = r.day FROM reviews r "
        "WHERE r.id = review_id AND r.external_id <> '1'",
    )
    rescore_since = date(2026, 3, 3)

    assert count_pending(database, rescore_since=rescore_since) == 3
    score_pending(database, model, 0, rescore_since=rescore_since)

    assert fetch_column(database, "SELECT day FROM pending") == [date(2026, 3, 2)]
    assert fetch_column(database, "SELECT count(*) FROM scores") == [3]


def test_maintenance_reclaims_space_of_empty_queue(database):
    execute_sql(database, "INSERT INTO pending SELECT generate_series(1, 20000), 1, false")
    execute_sql(database, "DELETE FROM pending")

    def vacuum_and_check_empty():
        run_table_maintenance(database)
        return fetch_column(database, "SELECT pg_relation_size('pending')") == [0]

    # A concurrent transaction on the server can delay the removal of dead rows.
    assert wait_until(vacuum_and_check_empty, 30)
