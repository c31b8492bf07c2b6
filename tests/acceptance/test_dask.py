import json
import subprocess
import sys
from contextlib import ExitStack

from helpers.services import find_free_port, run_process
from helpers.support import (
    COMMAND,
    build_environment,
    fetch_column,
    ingest_file,
    wait_until,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.tasks.registry import get_live_version
from nightscore.tasks.scoring.batch import BATCH_ROWS

BLOCKED_COUNT_QUERY = (
    "SELECT count(*) FROM pg_locks WHERE relation = 'scores'::regclass AND NOT granted"
)


def test_scoring_completes_when_one_of_two_workers_is_killed(database, tmp_path):
    row_count = 3 * BATCH_ROWS + 100
    ingest_file(
        database,
        write_csv(tmp_path / "a.csv", "id,review", ((n, "Good") for n in range(row_count))),
    )
    get_live_version(database)
    port, env = find_free_port(), build_environment(tmp_path / "home", database)
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start_dask(name, *arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *local]
            return stack.enter_context(run_process(command, env, tmp_path / name, cwd=tmp_path))

        start_dask("scheduler", "scheduler", "--port", port)
        workers = [
            start_dask(name, "worker", address, "--no-nanny") for name in ("first", "second")
        ]
        # A worker has two threads, so three blocked writes mean that both have claimed reviews.
        with (
            database.transaction() as blocking_transaction,
            blocking_transaction.cursor() as cursor,
        ):
            cursor.execute("LOCK TABLE scores IN SHARE MODE")
            scoring = subprocess.Popen(
                [COMMAND, "score", "--json"],
                env=env | {"NIGHTSCORE_DASK_ADDRESS": address},
                stdout=subprocess.PIPE,
            )
            stack.callback(scoring.kill)
            wait_until(
                lambda: scoring.poll() or fetch_column(database, BLOCKED_COUNT_QUERY)[0] >= 3,
                300,
                interval_seconds=0.5,
            )
            workers[0].kill()
        assert json.loads(scoring.communicate(timeout=300)[0])["scored"] == row_count
    assert fetch_column(database, "SELECT count(*) FROM scores") == [row_count]
    assert_daily_totals_are_exact(database)
