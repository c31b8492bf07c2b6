"""Recovery from reviews that crash the model, and from a database dump."""

import subprocess

import numpy as np
import pytest

from helpers.support import (
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    score_reviews,
    write_csv,
    write_labelled_csv,
)
from nightscore.errors import NightscoreError
from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.training import train_model
from nightscore.settings import Settings
from nightscore.sql.database import open_database
from nightscore.sql.embedded.server import EmbeddedServer
from nightscore.tasks import registry
from nightscore.tasks.scoring.model_client import ModelProcess
from nightscore.tasks.scoring.pending import queue_failed

# The real worker, on a model that needs no TensorFlow so that each restart is fast.
FAILING_WORKER = """
import os
from nightscore.models.model import Model
from nightscore.tasks.scoring import model_worker
original_predict = Model.predict
def predict(model, texts, *arguments):
    if any({trigger!r} in str(text) for text in texts):
        {failure}
    return original_predict(model, texts, *arguments)
Model.predict, model_worker.select_device = predict, lambda setting: "cpu"
model_worker.main()
"""
STATUS_COUNTS_QUERY = "SELECT status, count(*) FROM review_scores GROUP BY 1 ORDER BY 1"


def create_failing_process(trigger, failure):
    return ModelProcess("cpu", ("-c", FAILING_WORKER.format(trigger=trigger, failure=failure)))


def promote_linear_model(database):
    texts, positive = zip(*generate_plain_reviews(40), strict=True)
    examples = Examples(texts, np.array(positive), np.full(40, np.nan))
    model = train_model(TrainingData(examples, examples), architecture="tfidf").model
    with database.transaction() as transaction:
        version = registry.register_model(transaction, model.to_bytes(), "imported")
    registry.promote_model(database, version)


@pytest.fixture
def loaded_database(database, tmp_path):
    reviews = [
        *generate_plain_reviews(5),
        ("Some trigger here", True),
        *generate_plain_reviews(5, seed=1),
    ]
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", reviews))
    promote_linear_model(database)
    return database


@pytest.mark.parametrize(
    ("failure", "requeue"),
    [("os.kill(os.getpid(), 9)", queue_failed), ("raise ValueError", promote_linear_model)],
)
def test_only_the_review_that_crashes_the_model_is_marked_failed(
    loaded_database, model, failure, requeue
):
    with create_failing_process("trigger", failure) as process:
        result = score_reviews(loaded_database, process)
    assert (result.scored, result.failed) == (10, 1)
    assert fetch_column(
        loaded_database, "SELECT text FROM review_scores WHERE status = 'failed'"
    ) == ["Some trigger here"]
    assert score_reviews(loaded_database, model).scored == 0
    requeue(loaded_database)
    score_reviews(loaded_database, model)
    assert execute_sql(loaded_database, STATUS_COUNTS_QUERY) == [("scored", 11)]


def test_model_that_always_fails_fails_the_run_and_leaves_reviews_pending(loaded_database):
    with (
        create_failing_process("", "raise RuntimeError(texts)") as process,
        pytest.raises(NightscoreError, match="fails on every review"),
    ):
        score_reviews(loaded_database, process)
    assert execute_sql(loaded_database, STATUS_COUNTS_QUERY) == [("pending", 11)]
    [(status, error)] = execute_sql(
        loaded_database, "SELECT status, error FROM runs WHERE kind = 'score'"
    )
    assert status == "failed" and "Good" not in error


def test_restored_dump_scores_with_the_same_model(loaded_database, model, tmp_path):
    score_reviews(loaded_database, model)
    local_server = EmbeddedServer(tmp_path)
    url = loaded_database.settings.database_url.get_secret_value()
    dump = subprocess.check_output(
        [local_server.get_program_path("pg_dump"), "--format=custom", url]
    )

    home = tmp_path / "new"
    home.mkdir()
    empty_server = EmbeddedServer(home)
    with empty_server.keep_running():
        target = empty_server.url.set(drivername="postgresql").render_as_string()
        restore = [
            local_server.get_program_path("pg_restore"),
            "--no-owner",
            "--exit-on-error",
            "-d",
            target,
        ]
        subprocess.run(restore, input=dump, check=True)
        with open_database(Settings(home=home)) as restored:
            new_file = write_csv(tmp_path / "b.csv", "id,review", [("new", "Some trigger here")])
            ingest_file(restored, new_file)
            assert score_reviews(restored, model).scored == 1
            scores = "SELECT model_version, probability FROM review_scores WHERE text ~ 'trigger'"
            assert execute_sql(restored, scores) == 2 * execute_sql(loaded_database, scores)
            assert fetch_column(restored, "SELECT sum(scored) FROM daily_sentiment") == [12]
