import pytest

from helpers.services import find_free_port
from helpers.support import build_environment, execute_sql, ingest_file, run_command, write_csv
from nightscore.results.ingest import IngestResult
from nightscore.results.runs import RunResult
from nightscore.tasks.data_access.status import get_status
from nightscore.tasks.monitoring.alerts import alert_on_crashes, alert_on_run
from nightscore.tasks.monitoring.notifier import AlertDeliveryError
from nightscore.tasks.runs import record_run

FINDING = {
    "key": "drift:shop:1",
    "source": "shop",
    "product": None,
    "day": "2026-03-01",
    "measures": ["score"],
    "message": "shop: drift.",
}
SCORING = {"scored": 1, "unsupported_language": 0, "failed": 0, "device": "cpu"}
SKIPPED_RETRAINING = {"reason": "The reason.", "live_version": 1}
RETRAINING = SKIPPED_RETRAINING | {"trained": True, "model_version": 2}
EXCLUDED_LOAD = {"load": 3, "name": "a.csv", "contradicted": 0.9}
FAILED_INGEST = {"loads": [{"name": "a.csv", "source": "shop", "problem": "It is empty."}]}
GAP_INGEST = {"loads": [{"name": "Google Play", "source": "android", "gaps": ["There is a gap."]}]}


@pytest.fixture
def database(new_database, receiver):
    return new_database(alert_url=receiver.url)


def alert_twice(database, error=None, **stages):
    for _ in range(2):
        alert_on_run(database, "nightly", RunResult(run_id=7, **stages), error)


@pytest.mark.parametrize(
    ("event", "expected_text"),
    [
        ({"error": "The disk is full."}, "run 7 failed. The disk is full."),
        ({"findings": [FINDING]}, "shop: drift."),
        ({"scoring": SCORING | {"failed": 2}}, "error on 2 of the reviews in run 7"),
        ({"retraining": RETRAINING | {"promoted": True}}, "Model 2 is live"),
        ({"retraining": RETRAINING}, "Model 2 was trained, but not promoted"),
        ({"retraining": SKIPPED_RETRAINING | {"set_aside": [EXCLUDED_LOAD]}}, "The reason."),
        ({"ingest": FAILED_INGEST}, "a.csv was not loaded. It is empty."),
        ({"ingest": GAP_INGEST}, "android: There is a gap."),
    ],
)
def test_each_event_alerts_once(database, receiver, event, expected_text):
    alert_twice(database, **event)
    [body] = receiver.bodies
    assert expected_text in body


def test_status_shows_gap_of_last_night(database):
    with record_run(database, "nightly") as run:
        run.ingest = IngestResult.model_validate(GAP_INGEST)
    assert get_status(database).last_night.warnings == ["android: There is a gap."]


def test_successful_run_does_not_alert(database, receiver):
    alert_twice(database, scoring=SCORING, retraining=SKIPPED_RETRAINING, findings=[])
    assert receiver.bodies == []


def test_failed_load_alerts_again_after_recovery(database, receiver):
    for ingest in (FAILED_INGEST, None, FAILED_INGEST):
        alert_twice(database, ingest=ingest)
    assert len(receiver.bodies) == 2


def test_reject_rate_spike_alerts(database, receiver, tmp_path):
    rows = [(f"r{n}", "Fine", "p" * (600 if n < 12 else 6)) for n in range(100)]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review,product", rows))
    alert_twice(database)
    [body] = receiver.bodies
    assert "12 of 100 rows were rejected" in body


def test_stale_alert_depends_on_load_interval(database, receiver):
    execute_sql(
        database,
        """INSERT INTO loads (source, name, new, opened_at)
           SELECT source, 'a.csv', 1, now() - (3 + gap_days * n) * interval '1 day'
           FROM (VALUES ('daily', 1), ('weekly', 7)) AS s (source, gap_days),
                generate_series(0, 4) AS n""",
    )
    alert_twice(database)
    [body] = receiver.bodies
    assert "daily has had no new reviews" in body and "weekly" not in body


def test_crash_alert_is_retried_until_delivered(database, receiver):
    execute_sql(database, "INSERT INTO run_log (kind) VALUES ('nightly')")
    receiver.status = 500
    with pytest.raises(AlertDeliveryError):
        alert_on_crashes(database)
    receiver.status = 200
    for _ in range(2):
        alert_on_crashes(database)
    [body] = receiver.bodies
    assert "crashed" in body


def test_connection_failure_alerts_without_password(receiver, tmp_path):
    url = f"postgres://me:hunter2@127.0.0.1:{find_free_port()}/reviews"
    env = build_environment(tmp_path, database_url=url, alert_url=receiver.url)
    process = run_command(env, "run", status=1)
    [body] = receiver.bodies
    assert "could not start" in body and "hunter2" not in body + process.stderr
