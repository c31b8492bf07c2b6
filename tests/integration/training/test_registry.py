import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers.support import (
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    score_reviews,
    wait_until,
    write_labelled_csv,
)
from nightscore.errors import NightscoreError
from nightscore.models.starter import read_starter_archive
from nightscore.tasks import registry
from nightscore.tasks.scoring.batch import score_batch

LIVE_VERSION_QUERY = "SELECT model_version FROM model_deployments WHERE live_until IS NULL"


def register_starter_copy(database):
    """Register a new version with the starter's weights, and return its number."""
    registry.get_live_version(database)
    with database.transaction() as transaction:
        return registry.register_model(transaction, read_starter_archive(), "imported")


def test_promotion_waits_for_in_flight_batch_and_rescores_every_review(
    database, model, tmp_path, monkeypatch
):
    monkeypatch.setattr("nightscore.tasks.scoring.batch.BATCH_ROWS", 10)
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", generate_plain_reviews(30)))
    version = register_starter_copy(database)
    with ThreadPoolExecutor(1) as pool, database.transaction() as transaction:
        score_batch(transaction, model, 0, "balanced")
        promotion = pool.submit(registry.promote_model, database, version)
        wait_until(lambda: execute_sql(database, "SELECT FROM pg_locks WHERE NOT granted"))
    promotion.result()
    count_query = "SELECT model_version, count(*) FROM scores GROUP BY 1 ORDER BY 1"
    assert execute_sql(database, count_query) == [(1, 10)]

    with database.transaction() as transaction:
        score_batch(transaction, model, 0, "balanced")
    assert execute_sql(database, count_query) == [(1, 10), (2, 10)], "new reviews come first"
    score_reviews(database, model)
    assert execute_sql(database, count_query) == [(2, 30)]


def test_rollback_before_rescoring_empties_queue(database, model, tmp_path):
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", generate_plain_reviews(10)))
    score_reviews(database, model)
    registry.promote_model(database, register_starter_copy(database))
    registry.roll_back_model(database)
    assert execute_sql(database, "TABLE pending") == []


def test_repeated_rollback_returns_to_earlier_models(database):
    for _ in range(2):
        registry.promote_model(database, register_starter_copy(database))
    assert [registry.roll_back_model(database) for _ in range(2)] == [2, 1]


def test_pruning_keeps_live_and_previous_model(database, cli):
    for _ in range(2):
        registry.promote_model(database, register_starter_copy(database))
    register_starter_copy(database), register_starter_copy(database)
    with database.transaction() as transaction:
        registry.prune_models(transaction, keep_count=1)
    models = json.loads(cli("models", "list", "--json").out)
    assert [model["model_version"] for model in models if not model["pruned"]] == [2, 3, 5]
    assert "pruned" in cli("models", "promote", 1, status=2).err


def test_corrupt_weights_are_rejected(database, cli):
    version = register_starter_copy(database)
    execute_sql(
        database,
        "UPDATE model_files SET content = set_byte(content, 5000, 1 # get_byte(content, 5000))",
    )
    assert "checksum" in cli("models", "promote", version, status=1).err
    with pytest.raises(NightscoreError, match="checksum"):
        registry.open_model(database)
    assert fetch_column(database, LIVE_VERSION_QUERY) == [1]


@pytest.mark.parametrize("stored_metrics", ["{}", '{"by_source": [], "worst_errors": []}'])
def test_model_without_holdout_metrics_is_readable(database, client, cli, stored_metrics):
    registry.get_live_version(database)
    execute_sql(database, f"UPDATE model_versions SET metrics = '{stored_metrics}'")
    model = client.get_model()
    assert (model.metrics, model.verdict) == (None, None)
    assert client.list_models() == [model.get_summary()]
    record = json.loads(cli("models", "show", "--json").out)
    assert record["metrics"] == record["verdict"] == {}
    assert "starter" in cli("models", "show").out
    assert "no model 7" in cli("models", "show", 7, status=2).err


def test_model_export_and_import_round_trip(database, cli, tmp_path):
    path = tmp_path / "model.zip"
    cli("models", "export", path)
    assert path.read_bytes() == read_starter_archive()
    assert "model 1" in cli("models", "import", path).out

    execute_sql(database, "UPDATE model_files SET content = NULL")
    assert json.loads(cli("models", "import", path, "--json").out) == {"model_version": 2}
    assert fetch_column(database, LIVE_VERSION_QUERY) == [1]
    path.write_bytes(path.read_bytes()[:-100])
    cli("models", "import", path, status=2)
