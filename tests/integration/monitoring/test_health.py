import itertools
import random
import subprocess
import sys
from datetime import date, timedelta

import pytest

from helpers.support import (
    build_environment,
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    score_reviews,
    write_csv,
)
from nightscore.sentiment import Sentiment, Tone
from nightscore.tasks import registry
from nightscore.tasks.maintenance.corrections import Correction, correct_review
from nightscore.tasks.monitoring.health import check_health

FIRST_DAY = date(2024, 3, 1)
FINNISH_TEMPLATE = (
    "Ruoka oli erittäin hyvää ja tarjoilijat olivat meille hyvin ystävällisiä, pöytä {}."
)
LEGAL_TEMPLATE = (
    "Pursuant to subsection {} the lessee indemnifies the mortgagor against estoppel, and the "
    "tortfeasor is not liable for any of the chattels that were named in the said conveyance."
)


def to_label(is_positive):
    return Sentiment.from_bool(is_positive).value


def generate_reviews(count, seed):
    return list(generate_plain_reviews(count, seed))


def generate_complaints(count, seed):
    return [review for review in generate_plain_reviews(4 * count, seed) if not review[1]][:count]


@pytest.fixture
def run_night(database, model, tmp_path):
    """A function that loads and scores `{day offset: {product: reviews}}`, and returns findings."""
    external_ids = itertools.count()

    def run(days, source="shop", score=True):
        rows = [
            (next(external_ids), FIRST_DAY + timedelta(day), product, text, to_label(is_positive))
            for day, products in days.items()
            for product, reviews in products.items()
            for text, is_positive in reviews
        ]
        ingest_file(
            database, write_csv(tmp_path / "a.csv", "id,date,product,review,label", rows), source
        )
        if score:
            score_reviews(database, model)
        return check_health(database, 1)

    return run


def generate_history():
    return {
        day: {"Kettle": generate_reviews(12, day), "Lamp": generate_reviews(12, 100 + day)}
        for day in range(30)
    }


def test_stable_data_has_no_findings_and_check_is_idempotent(database, run_night):
    assert run_night(generate_history()) == []
    generator = random.Random(0)
    for day in range(30, 36):
        reviews = {
            name: generate_reviews(generator.randint(9, 16), generator.randrange(999))
            for name in ("Kettle", "Lamp")
        }
        assert run_night({day: reviews}) == []

    expected_rows = execute_sql(database, "TABLE model_health")
    assert check_health(database, 2) == []
    assert execute_sql(database, "TABLE model_health") == expected_rows
    # One night has too few reviews to test, so several nights are pooled.
    query = "SELECT reviews, value FROM model_health WHERE reference IS NOT NULL AND measure = "
    agreement = execute_sql(database, query + "'agreement'")
    assert 1 <= len(agreement) <= 3
    assert all(reviews >= 50 and value > 0.95 for reviews, value in agreement)
    estimates = execute_sql(database, query + "'estimated_accuracy'")
    assert len(estimates) == len(agreement)
    assert all(0.8 < value <= 1 for _, value in estimates)


@pytest.mark.parametrize(
    ("text", "measure"), [(FINNISH_TEMPLATE, "unsupported_language"), (LEGAL_TEMPLATE, "length")]
)
def test_drift_is_one_finding_until_reference_is_replaced(database, run_night, text, measure):
    run_night({0: {"Kettle": generate_reviews(200, 0)}}, source="other")
    run_night({0: {"Kettle": generate_reviews(200, 1)}})
    for day in range(1, 9):
        findings = run_night({day: {"Kettle": [(text.format(n), n % 2) for n in range(50)]}})
        [drift] = [finding for finding in findings if finding.product is None]
        assert drift.source == "shop"
        assert measure in drift.measures
        assert text[:12] not in drift.message
    query = f"SELECT finding IS NOT NULL FROM model_health WHERE measure = '{measure}'"
    assert fetch_column(database, query + " ORDER BY health_id")[2:] == [True] * 7 + [False]


def test_late_labels_and_corrections_are_compared_with_scores(database, model, tmp_path):
    def load_and_check(header, rows):
        ingest_file(database, write_csv(tmp_path / "a.csv", header, rows))
        score_reviews(database, model)
        return check_health(database, 1)

    reviews = list(enumerate(generate_reviews(200, 0)))
    load_and_check(
        "id,review,label",
        [(n, text, to_label(is_positive)) for n, (text, is_positive) in reviews[:100]],
    )
    assert load_and_check("id,review", [(n, text) for n, (text, _) in reviews[100:]]) == []
    [finding] = load_and_check(
        "id,review,label", [(n, text, to_label(n % 2)) for n, (text, _) in reviews[100:]]
    )
    assert finding.measures == ["agreement"]

    review_id = fetch_column(database, "SELECT review_id FROM scores WHERE probability > 0.5")[0]
    correct_review(database, review_id, Correction(Tone.NEGATIVE))
    for run_id in (2, 3):
        check_health(database, run_id)
    query = "SELECT reviews, value FROM model_health WHERE measure = 'correction_agreement'"
    assert execute_sql(database, query) == [(1, 0)]


def test_anomaly_names_product_and_keeps_its_key(run_night):
    run_night(generate_history())
    first_findings = run_night(
        {30: {"Kettle": generate_complaints(25, 1), "Lamp": generate_reviews(70, 2)}}
    )
    keys_by_anomaly = {(f.product, *f.measures): f.key for f in first_findings if f.product}
    assert keys_by_anomaly.keys() == {("Kettle", "negative_share"), ("Lamp", "volume")}

    second_findings = run_night(
        {31: {"Kettle": generate_complaints(25, 3), "Lamp": generate_reviews(12, 4)}}
    )
    assert {f.key for f in second_findings if f.product} == set(keys_by_anomaly.values())


def test_volume_decrease_to_zero_is_detected(run_night):
    run_night(generate_history())
    [finding] = run_night({day: {"Lamp": generate_reviews(12, day)} for day in range(30, 37)})
    assert (finding.product, finding.measures) == ("Kettle", ["volume"])
    assert finding.message.startswith("shop, Kettle: in the week to 2024-04-06, there were 0 ")


def test_reviews_are_measured_only_after_scoring(database, model, run_night):
    run_night({0: {"Kettle": generate_reviews(60, 0)}})
    run_night({1: {"Kettle": generate_reviews(70, 1)}}, score=False)
    score_reviews(database, model)
    check_health(database, 2)
    query = "SELECT reviews FROM model_health WHERE measure = 'score' ORDER BY health_id"
    assert fetch_column(database, query) == [60, 70]


def test_model_change_is_not_drift(database, model, run_night):
    run_night({0: {"Kettle": generate_reviews(600, 0)}})
    # Simulates a first model with other scores, and a second that was trained on every review.
    execute_sql(database, "UPDATE scores SET probability = 0.5 + (probability - 0.5) / 10")
    with database.transaction() as transaction:
        content = registry.fetch_model_content(transaction, 1)
        last_id = fetch_column(database, "SELECT max(id) FROM reviews")[0]
        registry.register_model(transaction, content, "trained")
    execute_sql(
        database, f"UPDATE model_files SET trained_on = '{{[1,{last_id}]}}' WHERE model_version = 2"
    )
    registry.promote_model(database, 2)
    assert run_night({1: {"Kettle": generate_reviews(200, 1)}}, score=False) == []
    score_reviews(database, model)
    execute_sql(
        database,
        f"""UPDATE scores SET probability = round(probability) FROM reviews
            WHERE id = review_id AND id <= {last_id} AND side(split_hash) <> 'holdout'""",
    )
    assert check_health(database, 2) == []
    query = "SELECT model_version FROM model_health WHERE measure = 'score' AND p_value > 0"
    assert fetch_column(database, query) == [2]


@pytest.mark.parametrize(
    ("outdated_day", "expected_measures"), [(-12, [["negative_share"]]), (-11, [])]
)
def test_anomalies_wait_only_for_the_rescoring_of_their_baseline(
    database, model, run_night, outdated_day, expected_measures
):
    run_night({outdated_day: {"Kettle": generate_reviews(12, 999)}} | generate_history())
    run_night({30: {"Kettle": generate_complaints(60, 1)}}, score=False)
    score_reviews(database, model)
    execute_sql(
        database,
        f"""INSERT INTO pending (review_id, size, rescore, day) SELECT id, size, true, day
            FROM reviews WHERE day < '{FIRST_DAY}'""",
    )
    findings = check_health(database, 2)
    assert [f.measures for f in findings if "negative_share" in f.measures] == expected_measures
    # The reference sample of the drift test includes the outdated scores.
    assert all(finding.product for finding in findings)


def test_check_without_new_reviews_imports_no_numeric_library(database, run_night, tmp_path):
    run_night({0: {"Kettle": generate_reviews(60, 0)}})
    script = """
import sys
from nightscore import Client
from nightscore.tasks.monitoring.health import check_health
with Client() as client:
    check_health(client.database, 2)
assert not {"numpy", "pandas", "scipy", "tensorflow"} & sys.modules.keys()
"""
    subprocess.run(
        [sys.executable, "-c", script], env=build_environment(tmp_path, database), check=True
    )
