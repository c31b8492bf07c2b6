"""The record of a run: its status, its stored details and the results of remote workers."""

from datetime import UTC, datetime, timedelta

import pytest

from helpers.support import execute_sql, fetch_column
from nightscore.errors import NightscoreError
from nightscore.results.ingest import IngestResult, LoadResult
from nightscore.results.runs import RunResult
from nightscore.results.scoring import ScoreResult
from nightscore.results.training import RetrainResult
from nightscore.tasks.runs import (
    Run,
    RunSupersededError,
    get_active_run,
    list_crashed_runs,
    record_run,
    save_worker_result,
)


def test_first_late_run_supersedes_the_others_and_a_crashed_run_does_not(database):
    execute_sql(database, "INSERT INTO run_log (kind) VALUES ('nightly')")
    first_due, *later_dues = (datetime.now(UTC) - timedelta(days) for days in (3, 2, 1))
    with record_run(database, "nightly", due=first_due):
        statuses = fetch_column(database, "SELECT status FROM runs ORDER BY run_id")
        assert statuses == ["crashed", "running"]
        assert [run.run_id for run in list_crashed_runs(database)] == [1]
    for due in later_dues:
        with pytest.raises(RunSupersededError), record_run(database, "nightly", due=due):
            pass
    with record_run(database, "nightly", due=datetime.now(UTC)):
        pass
    assert fetch_column(database, "SELECT count(*) FROM runs WHERE status = 'succeeded'") == [2]


def test_details_are_flat_omit_stages_that_did_not_run_and_round_trip(database):
    with record_run(database, "nightly") as run:
        run.device, run.findings = "cpu", []
        run.ingest = IngestResult(read=2, new=2, loads=[LoadResult(name="a.csv", source="shop")])
        run.scoring = ScoreResult(scored=2, unsupported_language=0, failed=0, device="cpu")
    [(device, details)] = execute_sql(database, "SELECT device, details FROM runs")
    assert details.keys() == {
        *("read", "new", "updated", "unchanged", "rejected", "loads"),
        *("scored", "unsupported_language", "failed", "findings"),
    }
    assert RunResult.from_details(run.id, device, details) == run.to_result()


def test_worker_result_is_merged_into_the_active_run(database):
    retraining = RetrainResult(reason="Better.", trained=True, model_version=2, live_version=1)
    with record_run(database, "retrain", flow_run_id="parent") as run:
        run.seconds["loading"] = 1.0
        worker_run = Run(
            run_id=run.id, device="gpu", retraining=retraining, seconds={"training": 2.0}
        )
        save_worker_result(database, worker_run)
        run.merge_worker_result(get_active_run(database, run.id))
    assert run.to_result() == RunResult(
        run_id=run.id,
        device="gpu",
        flow_run_id="parent",
        retraining=retraining,
        seconds={"loading": 1.0, "training": 2.0},
    )
    with pytest.raises(NightscoreError, match=f"run_id={run.id}"):
        get_active_run(database, run.id)
