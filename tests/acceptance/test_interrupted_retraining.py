import subprocess

from helpers.support import (
    COMMAND,
    build_environment,
    execute_sql,
    fetch_column,
    generate_jargon_reviews,
    ingest_file,
    run_json_command,
    wait_until,
    write_labelled_csv,
)
from nightscore.tasks.registry import get_live_version

LIVE_VERSION_QUERY = "SELECT model_version FROM model_deployments WHERE live_until IS NULL"


def kill_retrain_when(database, env, query):
    process = subprocess.Popen([COMMAND, "retrain"], env=env)
    try:
        wait_until(
            lambda: process.poll() is not None or execute_sql(database, query),
            400,
            interval_seconds=0.3,
        )
        assert process.poll() is None
    finally:
        process.kill()
        process.wait()


def test_sigkill_during_training_or_promotion_leaves_one_live_model(database, tmp_path):
    ingest_file(database, write_labelled_csv(tmp_path / "a.csv", generate_jargon_reviews(600)))
    get_live_version(database)
    env = build_environment(tmp_path / "home", database)

    kill_retrain_when(database, env, "TABLE attempted_labels LIMIT 1")
    assert fetch_column(database, "SELECT model_version FROM model_versions") == [1]
    assert fetch_column(database, LIVE_VERSION_QUERY) == [1]

    # A promotion queues the rescoring last, so this lock blocks it after the model switch.
    with database.transaction() as blocking_transaction, blocking_transaction.cursor() as cursor:
        cursor.execute("LOCK TABLE pending IN SHARE MODE")
        blocked_query = "SELECT FROM pg_locks WHERE relation = 'pending'::regclass AND NOT granted"
        kill_retrain_when(database, env, blocked_query)
    assert fetch_column(database, LIVE_VERSION_QUERY) == [1]

    result = run_json_command(env, "retrain")
    assert (result["promoted"], result["model_version"], result["scored"]) == (True, 3, 600)
    assert fetch_column(database, LIVE_VERSION_QUERY) == [3]
    statuses = fetch_column(
        database, "SELECT status FROM runs WHERE kind = 'retrain' ORDER BY run_id"
    )
    assert statuses == ["crashed", "crashed", "succeeded"]
