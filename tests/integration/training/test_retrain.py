import json
import random

import pyarrow as pa
import pytest

from helpers.released_formats import FIXTURE_DIRECTORY
from helpers.support import (
    execute_sql,
    fetch_column,
    generate_jargon_reviews,
    generate_plain_reviews,
    ingest_file,
    score_reviews,
    write_csv,
    write_labelled_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.sql.transaction import Lock
from nightscore.tasks.registry import get_model_record, open_model
from nightscore.tasks.runs import record_run
from nightscore.tasks.training import candidate
from nightscore.tasks.training.datasets import (
    fetch_evaluation_sample,
    fetch_training_sample,
    get_split_mask,
)
from nightscore.tasks.training.label_validation import accept_labels
from nightscore.tasks.training.retrain import RetrainOptions, train_if_due

LIVE_VERSION_QUERY = "SELECT model_version FROM model_deployments WHERE live_until IS NULL"
SCORING_VERSIONS_QUERY = "SELECT DISTINCT model_version FROM scores"


def run_retraining(database, **options):
    with record_run(database, "retrain") as run:
        return train_if_due(database, run, RetrainOptions(**options))


def generate_chinese_reviews(count):
    rng = random.Random(0)
    phrases = {
        True: ["是红色的", "有三个", "在左边"],
        False: ["是蓝色的", "有五个", "在右边"],
    }
    for index in range(count):
        is_positive = rng.random() < 0.5
        yield (
            f"今天点的第{index}份外卖，我觉得这家店的菜{rng.choice(phrases[is_positive])}",
            is_positive,
        )


def test_new_labels_trigger_promotion_rescoring_and_rollback(database, model, cli, tmp_path):
    reviews = list(generate_jargon_reviews(700))
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews[:150]))
    assert "150 labels are new" in run_retraining(database).reason
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews))
    score_reviews(database, model)

    result = run_retraining(database)
    assert (result.trained, result.promoted, result.model_version) == (True, True, 2)
    assert fetch_column(database, "SELECT count(*) FROM scores WHERE model_version = 1") == [700]
    assert score_reviews(database, model).scored == 700
    assert fetch_column(database, SCORING_VERSIONS_QUERY) == [2]
    assert (
        fetch_column(database, "SELECT avg((sentiment = label)::int) FROM review_scores")[0] > 0.95
    )
    assert_daily_totals_are_exact(database)

    record = json.loads(cli("models", "show", "--json").out)
    assert (
        record["parent_version"] == 1 and record["learning_curve"] and record["verdict"]["promoted"]
    )
    expected_keys = {
        "roc",
        "confusion",
        "sensitivity",
        "specificity",
        "calibration",
        "by_source",
        "worst_errors",
    }
    assert expected_keys <= record["metrics"].keys()
    assert record["verdict"].keys() >= {"against", "live", "candidate", "p_value", "rows"}
    assert "Better" in cli("models", "show", 2).out

    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", [*reviews, ("One more", True)]))
    assert "1 labels are new" in run_retraining(database).reason

    ingest_file(
        database, write_labelled_csv(tmp_path / "b.csv", generate_jargon_reviews(300, seed=1))
    )
    cli("models", "rollback")
    assert not run_retraining(database).trained
    score_reviews(database, model)
    assert (
        fetch_column(database, SCORING_VERSIONS_QUERY)
        == fetch_column(database, LIVE_VERSION_QUERY)
        == [1]
    )
    assert fetch_column(database, "SELECT reason FROM model_deployments ORDER BY 1") == [
        "first",
        "gate",
        "rollback",
    ]
    assert "No model was live before" in cli("models", "rollback", status=2).err

    [trained_on] = fetch_column(database, "SELECT min(id) FROM examples WHERE side = 'train'")
    erased = json.loads(cli("erase", "--review-id", trained_on, "--json").out)
    assert erased["trained_models"] == [2]


def test_random_labels_are_rejected_and_not_retried(database, tmp_path):
    rng = random.Random(3)
    shuffled = [(text, rng.random() < 0.5) for text, _ in generate_plain_reviews(400)]
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", shuffled))
    result = run_retraining(database, architecture="tfidf")
    assert result.trained and not result.promoted
    assert fetch_column(database, LIVE_VERSION_QUERY) == [1]
    assert not run_retraining(database).trained

    errors = get_model_record(database, result.model_version).metrics.worst_errors
    margins = [abs(error.probability - error.label.class_index) for error in errors]
    assert errors and margins == sorted(margins, reverse=True)
    assert all("This was order" in error.text for error in errors)
    assert "This was order" not in str(fetch_column(database, "SELECT metrics FROM model_versions"))


def test_inverted_labels_are_excluded_until_accepted(database, cli, tmp_path):
    ingest_file(
        database, write_labelled_csv(tmp_path / "good.csv", generate_plain_reviews(60, seed=1))
    )
    inverted = [(text, not is_positive) for text, is_positive in generate_plain_reviews(600)]
    load = ingest_file(database, write_labelled_csv(tmp_path / "bad.csv", inverted)).loads[0].load
    result = run_retraining(database)
    assert not result.trained and f"labels accept {load}" in result.reason
    assert [entry.load for entry in result.set_aside] == [load]
    label_count_query = "SELECT count(label) FROM examples"
    assert fetch_column(database, label_count_query) == [60] and fetch_column(
        database, LIVE_VERSION_QUERY
    ) == [1]
    cli("labels", "accept", load)
    assert fetch_column(database, label_count_query) == [660]


def test_small_inverted_loads_are_excluded_together(database, tmp_path):
    for day in range(4):
        inverted = [
            (text, not is_positive) for text, is_positive in generate_plain_reviews(12, seed=day)
        ]
        ingest_file(database, write_labelled_csv(tmp_path / f"day{day}.csv", inverted))
    assert len(run_retraining(database, force=True).set_aside) == 4


@pytest.mark.parametrize(
    "reviews",
    [
        list(generate_plain_reviews(12)),
        [review for review in generate_plain_reviews(900) if review[1]],
    ],
)
def test_too_few_labels_or_single_class_skip_training(database, tmp_path, reviews):
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews))
    result = run_retraining(database, force=True)
    assert not result.trained and "Too few labels" in result.reason
    assert fetch_column(database, LIVE_VERSION_QUERY) == [1]


def test_candidate_must_not_drop_language_in_use(database, model, cli, tmp_path):
    english = [(n, text) for n, (text, _) in enumerate(generate_plain_reviews(30))]
    ingest_file(database, write_csv(tmp_path / "a.csv", "review_id,review", english), source="shop")
    path = write_labelled_csv(tmp_path / "b.csv", generate_chinese_reviews(500))
    accept_labels(database, ingest_file(database, path).loads[0].load)
    assert score_reviews(database, model).scored == 530
    result = run_retraining(database, from_scratch=True)
    assert not result.promoted and "drops a language in use" in result.reason

    cli("models", "promote", result.model_version)
    outcomes = score_reviews(database, model)
    assert (outcomes.scored, outcomes.unsupported_language) == (500, 30)
    assert_daily_totals_are_exact(database)


def test_only_one_training_runs_at_a_time(database):
    with database.transaction() as other:
        other.acquire_lock(Lock.TRAINING)
        assert run_retraining(database, force=True).reason == "Another training is running."


@pytest.mark.parametrize("split", ["holdout", "validation", "train"])
def test_python_split_rule_matches_sql_function(database, split):
    query = f"SELECT side(hash) = '{split}' FROM generate_series(0, 999) hash ORDER BY hash"
    rows = pa.table({"split_hash": range(1000)})
    assert get_split_mask(rows, split).tolist() == fetch_column(database, query)


def test_duplicates_of_holdout_texts_are_excluded_from_training(database, tmp_path):
    reviews = list(generate_plain_reviews(500))
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews))
    ingest_file(
        database, write_labelled_csv(tmp_path / "b.csv", [(f"{t}!", p) for t, p in reviews])
    )
    uppercase = [(n, text.upper()) for n, (text, _) in enumerate(reviews)]
    ingest_file(database, write_csv(tmp_path / "c.csv", "review_id,review", uppercase))
    with database.transaction() as transaction:
        sample = fetch_training_sample(transaction)
        holdout = fetch_evaluation_sample(transaction, ["holdout"], [])
    train, validation, unlabelled, holdout_texts = (
        {text.lower().rstrip("!") for text in rows["text"].to_pylist()}
        for rows in (sample.train, sample.validation, sample.unlabelled, holdout)
    )
    assert 30 < len(holdout_texts) < 70 and len(train | validation | holdout_texts) == 500
    assert (
        not holdout_texts & (train | validation) and not train & validation and unlabelled == train
    )


def test_title_only_reviews_are_distinct_observations(database, tmp_path):
    rows = [(n, text, "", "positive") for n, (text, _) in enumerate(generate_plain_reviews(400))]
    path = write_csv(tmp_path / "a.csv", "id,title,text,label", [*rows, (400, "", "Fine", "")])
    ingest_file(database, path, text="text", title="title")
    counts = dict(execute_sql(database, "SELECT side, count(label) FROM examples GROUP BY 1"))
    with database.transaction() as transaction:
        validation = fetch_training_sample(transaction).validation
        holdout = fetch_evaluation_sample(transaction, ["holdout"], [])
    assert len(holdout) == counts["holdout"] > 20 and len(validation) == counts["validation"] > 20


def test_holdout_excludes_texts_that_an_ancestor_was_trained_on(database, tmp_path):
    reviews = list(generate_plain_reviews(200))
    for source in ("a", "b"):
        ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews), source=source)
    first_result = run_retraining(database, force=True, architecture="tfidf")
    [moved_id] = fetch_column(database, "SELECT min(id) FROM examples WHERE side = 'holdout'")
    execute_sql(
        database,
        f"""UPDATE model_files SET trained_on = '{{[{moved_id},{moved_id}]}}'
            WHERE model_version = 1;
            UPDATE model_versions SET parent_version = 1 WHERE model_version = 2""",
    )
    with database.transaction() as transaction:
        all_rows, unseen_rows = (
            fetch_evaluation_sample(transaction, ["holdout"], versions)
            for versions in ([], [first_result.model_version])
        )
    assert len(unseen_rows) == len(all_rows) - 2 and moved_id not in unseen_rows["id"].to_pylist()


def test_erasure_during_training_names_the_candidate(database, client, tmp_path, monkeypatch):
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", generate_plain_reviews(300)))
    [review_id] = fetch_column(database, "SELECT min(id) FROM examples WHERE side = 'train'")
    erasures, train_model = [], candidate.train_model

    def erase_and_train(*arguments, **options):
        if not erasures:
            erasures.append(client.erase(review_ids=[review_id]))
            erasures.append(client.import_model(FIXTURE_DIRECTORY / "models" / "tfidf.zip"))
        return train_model(*arguments, **options)

    monkeypatch.setattr(candidate, "train_model", erase_and_train)
    result = run_retraining(database, architecture="tfidf")
    erasure, imported_version = erasures
    assert erasure.trained_models == [result.model_version] == [2] and imported_version == 3
    assert execute_sql(database, "TABLE model_reservations") == []


def test_cross_validation_never_predicts_a_row_that_its_model_read(database, tmp_path, monkeypatch):
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", generate_plain_reviews(300)))
    training_texts, train_model = [], candidate.train_model

    def record_and_train(data, **options):
        training_texts.append(set(data.train.texts.to_pylist()))
        return train_model(data, **options)

    monkeypatch.setattr(candidate, "train_model", record_and_train)
    result = run_retraining(database, architecture="tfidf")
    all_texts, *fold_texts = training_texts
    assert sorted(text for texts in fold_texts for text in all_texts - texts) == sorted(all_texts)
    [holdout_count] = fetch_column(database, "SELECT count(*) FROM examples WHERE side = 'holdout'")
    verdict = get_model_record(database, result.model_version).verdict
    assert verdict.rows == holdout_count + len(all_texts) and not verdict.promoted


def test_neutral_labels_and_topic_corrections_are_learned(database, client, tmp_path):
    rows = [
        (f"p{n}", text, "positive" if is_positive else "negative")
        for n, (text, is_positive) in enumerate(generate_plain_reviews(200))
    ]
    rows += [(f"n{n}", f"The gasket was nicely zorped, unit {n}.", "neutral") for n in range(150)]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,label", rows))
    execute_sql(
        database,
        """INSERT INTO topic_corrections (review_id, text_hash, topic, sentiment, is_present)
           SELECT id, text_hash, topic, 'negative', true
           FROM reviews, unnest(ARRAY['battery', 'my_own_topic']) AS topic
           WHERE tone_label = 'neutral' AND id % 2 = 0""",
    )
    text = "The gasket was nicely zorped, unit 900."

    def predict_outputs():
        predictions = open_model(database)[1].predict([text]).to_table().to_pylist()[0]
        return predictions["tone"], "battery" in [topic["topic"] for topic in predictions["topics"]]

    assert predict_outputs() in [("positive", False), ("negative", False)]
    result = run_retraining(database)
    assert result.promoted and "tone macro F1" in result.reason
    assert predict_outputs() == ("neutral", True)

    assert "0 labels are new" in run_retraining(database).reason
    execute_sql(
        database, "UPDATE topic_corrections SET is_present = false WHERE review_id % 50 = 0"
    )
    assert "3 labels are new" in run_retraining(database).reason
