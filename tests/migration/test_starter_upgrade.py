"""A released database gets the new split hashes and the new starter."""

import pytest

from helpers.support import fetch_column, score_reviews
from nightscore.settings import Settings
from nightscore.sql.database import open_database
from nightscore.tasks import registry
from nightscore.tasks.scoring import batch
from nightscore.tasks.training.starter_gate import gate_new_starter

MAKE_OLD_STARTER_LIVE = """
DELETE FROM model_deployments WHERE model_version = 2;
UPDATE model_deployments SET live_until = NULL
"""


@pytest.fixture
def migrate(released):
    """A function that returns a context manager of the migrated database."""
    home = released.directory / "home"
    return lambda: open_database(Settings(home=home, database_url=released.database_url))


def test_migration_gives_spellings_of_one_text_one_hash(released, migrate):
    [(first_id,), (second_id,)] = released.execute_sql(
        "SELECT version_id FROM reviews WHERE source = 'forum' ORDER BY id LIMIT 2"
    )
    released.execute_sql(
        f"""UPDATE review_versions SET text = 'Don''t buy it' WHERE id = {first_id};
            UPDATE review_versions SET text = 'Don\u2019t buy it\u2026' WHERE id = {second_id}"""
    )
    ascii_query = f"""SELECT id, split_hash FROM review_versions
        WHERE text ~ '^[ -~]+$' AND id <> {first_id} ORDER BY id"""
    ascii_hashes = released.execute_sql(ascii_query)

    with migrate() as database:
        hashes = fetch_column(
            database,
            f"""SELECT split_hash FROM review_versions WHERE id IN ({first_id}, {second_id})
            UNION ALL
            SELECT split_hash FROM reviews WHERE version_id IN ({first_id}, {second_id})""",
        )

    assert len(hashes) == 4 and len(set(hashes)) == 1
    assert len(ascii_hashes) > 200 and released.execute_sql(ascii_query) == ascii_hashes


def test_old_starter_is_replaced_and_rescored_newest_first(released, migrate, model, monkeypatch):
    released.execute_sql(MAKE_OLD_STARTER_LIVE)
    new_ids = released.execute_sql("SELECT review_id FROM pending WHERE NOT rescore ORDER BY 1")
    unsupported_query = "SELECT 1 FROM review_scores WHERE status = 'unsupported_language'"
    assert new_ids and released.execute_sql(unsupported_query)
    monkeypatch.setattr(batch, "BATCH_ROWS", 50)
    scored_query = "SELECT review_id FROM scores WHERE model_version = 3 ORDER BY 1"

    with migrate() as database:
        assert registry.get_live_version(database) == 3
        with database.transaction() as transaction:
            batch.score_batch(transaction, model, 0, "balanced")
        assert released.execute_sql(scored_query) == new_ids
        with database.transaction() as transaction:
            batch.score_batch(transaction, model, 0, "balanced")
        [(oldest_rescored, newest_waiting)] = released.execute_sql(
            f"""SELECT
                min(day) FILTER (WHERE model_version = 3),
                max(day) FILTER (WHERE review_id IN (SELECT review_id FROM pending))
            FROM review_scores WHERE review_id <> ALL (ARRAY{[row[0] for row in new_ids]})"""
        )
        assert oldest_rescored >= newest_waiting
        score_reviews(database, model)
        assert not released.execute_sql(unsupported_query)
        assert not released.execute_sql("SELECT 1 FROM scores WHERE tone IS NULL")
        assert gate_new_starter(database) is None

        assert registry.roll_back_model(database) == 1
        assert registry.get_live_version(database) == 1
    reasons = released.execute_sql("SELECT reason FROM model_deployments ORDER BY deployment_id")
    assert reasons == [("first",), ("upgrade",), ("rollback",)]


def test_own_model_stays_live_and_its_scores_gain_tones(released, migrate, model):
    scores_query = "SELECT review_id, probability FROM scores WHERE model_version = 2"
    expected = dict(released.execute_sql(scores_query))

    with migrate() as database:
        score_reviews(database, model)
        assert registry.get_live_version(database) == 2
        result = gate_new_starter(database)
        verdict = registry.get_model_record(database, 3).verdict
        assert gate_new_starter(database) is None

    assert (result.promoted, result.live_version, verdict.against) == (False, 2, 2)
    actual = dict(released.execute_sql(scores_query))
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert not released.execute_sql("SELECT 1 FROM scores WHERE tone IS NULL")
    assert released.execute_sql("TABLE review_topics")


def test_new_starter_replaces_own_model_that_it_beats(released, migrate):
    # The live model is now a tiny network that was trained on none of these reviews.
    released.execute_sql(MAKE_OLD_STARTER_LIVE + "; UPDATE model_versions SET origin = 'imported'")
    released.execute_sql(
        """UPDATE review_versions SET text = CASE WHEN r.label
            THEN 'Excelente producto, me encanta y lo recomiendo. Pedido '
            ELSE 'Muy malo, llegó roto y no lo recomiendo a nadie. Pedido ' END || r.id
        FROM reviews r WHERE r.version_id = review_versions.id AND r.has_text AND r.id % 2 = 0"""
    )
    with migrate() as database:
        assert registry.get_live_version(database) == 1
        result = gate_new_starter(database)
    assert (result.promoted, result.live_version) == (True, 3)
