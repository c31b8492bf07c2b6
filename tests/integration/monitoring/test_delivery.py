import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from helpers.scored_reviews import build_reviews, build_usual_reviews, insert_reviews
from helpers.support import build_environment, execute_sql, fetch_column
from nightscore import Settings
from nightscore.errors import InputError
from nightscore.results.runs import RunResult
from nightscore.tasks.data_access.status import get_status
from nightscore.tasks.monitoring.alerts import alert_on_run, alert_on_startup_failure
from nightscore.tasks.monitoring.digest import send_due_digest
from nightscore.tasks.monitoring.notifier import AlertDeliveryError, create_notifier

MONDAY_MORNING = datetime(2024, 4, 8, 6, tzinfo=UTC)


def raise_findings(database, *messages, source="shop", product=None, error=None):
    fields = {"source": source, "product": product, "day": "2024-04-07", "measures": []}
    findings = [fields | {"key": message[:50], "message": message} for message in messages]
    alert_on_run(database, "nightly", RunResult(run_id=7, findings=findings), error)


def test_plain_webhook_keeps_its_query_and_is_not_logged(new_database, new_receiver, caplog):
    receiver = new_receiver("http")
    database = new_database(alert_url=f"{receiver.url}hooks/a%2Fb?sig=hunter2&format=x")
    with caplog.at_level(logging.INFO):
        raise_findings(database, "First.")
    assert (receiver.bodies, receiver.paths) == (["First."], ["/hooks/a%2Fb?sig=hunter2&format=x"])
    stored = execute_sql(database, "SELECT * FROM alerts JOIN alert_deliveries USING (event)")
    assert stored and "hunter2" not in caplog.text + str(stored)


@pytest.mark.parametrize(
    "url", ["hunter2", "slak://hunter2", "slack://", "https://", "http://127.0.0.1:99999/hunter2"]
)
def test_unusable_url_is_an_error_before_any_work(url):
    for settings in (Settings(alert_url=url), Settings(alert_rules=[{"url": url}])):
        with pytest.raises(InputError, match=r"alert_.* cannot be used") as raised:
            alert_on_startup_failure(settings).__enter__()
        assert "hunter2" not in str(raised.value)


def test_dead_url_does_not_make_others_repeat(new_database, new_receiver):
    live, dead = new_receiver(), new_receiver("http")
    database = new_database(alert_url=f"{dead.url}, {live.url}")
    dead.status = 503
    for message in ("First.", "Second."):
        with pytest.raises(AlertDeliveryError, match=r"URL 1 of alert_url \(webhook\).*503"):
            raise_findings(database, message)
    assert get_status(database).unsent_alerts == 2
    dead.status = 200
    raise_findings(database)
    assert (live.bodies, dead.bodies) == (["First.", "Second."], ["First.\n\nSecond."])
    assert fetch_column(database, "SELECT event FROM alerts WHERE sent_at IS NULL") == []


def test_long_alerts_fit_the_length_limit(new_database, receiver):
    messages = ["x" * 5000, *(f"Alert {number}: {'y' * 300}" for number in range(12))]
    raise_findings(new_database(alert_url=receiver.url), *messages)
    assert all(message[:1000] in "".join(receiver.bodies) for message in messages)
    assert len(receiver.bodies) == 4


def test_refused_alert_blocks_no_other(new_database, receiver):
    database = new_database(alert_url=receiver.url)
    receiver.refuses = lambda message: "Refused" in message
    for messages in (["Accepted.", "Refused."], ["Later."]):
        with pytest.raises(AlertDeliveryError):
            raise_findings(database, *messages)
    assert receiver.bodies == ["Accepted.", "Later."]


def test_message_is_split_at_the_limit_of_the_service(receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 100)
    create_notifier(receiver.url, "alert_url").send("word " * 50)
    assert max(map(len, receiver.bodies)) <= 100
    assert " ".join(receiver.bodies).split() == ["word"] * 50


def test_concurrent_runs_send_once(new_database, receiver):
    database = new_database(alert_url=receiver.url)
    with ThreadPoolExecutor() as executor:
        list(executor.map(lambda _: raise_findings(database, "First."), range(4)))
    assert receiver.bodies == ["First."]


def test_rules_route_by_source_and_product(new_database, new_receiver):
    shop, kettle = new_receiver(), new_receiver()
    database = new_database(
        alert_rules=[{"url": shop.url, "source": "shop"}, {"url": kettle.url, "product": "Kettle"}]
    )
    raise_findings(database, "Lamp in shop.", product="Lamp")
    raise_findings(database, "Kettle in app.", source="app", product="Kettle")
    raise_findings(database, "Lamp in app.", source="app", product="Lamp")
    raise_findings(database, error="No disk.")
    failure = "The nightly run 7 failed. No disk."
    assert shop.bodies == ["Lamp in shop.", failure]
    assert kettle.bodies == ["Kettle in app.", failure]


def test_alerts_test_reports_each_url(cli, new_receiver, monkeypatch):
    assert "No alert URL is set" in cli("alerts", "test", status=2).err
    live, dead = new_receiver(), new_receiver("http")
    monkeypatch.setenv("NIGHTSCORE_ALERT_URL", f"{live.url} {dead.url}")
    dead.status = 404
    assert cli("alerts", "test", status=1).out.splitlines() == [
        "URL 1 of alert_url (JSON): sent",
        "URL 2 of alert_url (webhook): the response had HTTP status 404",
    ]
    assert live.bodies == ["This is a test alert from nightscore."]


def test_digest_is_sent_once_for_each_tick_and_url(new_database, new_receiver):
    everything, lamp = new_receiver(), new_receiver()
    database = new_database(
        alert_url=everything.url,
        alert_rules=[{"url": lamp.url, "product": "Lamp"}],
        digest_cron="0 8 * * 1",
        time_zone="Europe/Berlin",
    )
    insert_reviews(database, build_usual_reviews() + build_reviews(2, product="Lamp"))
    lamp.status = 500
    with pytest.raises(AlertDeliveryError, match=r"alert_rules\[0\]"):
        send_due_digest(database, MONDAY_MORNING.replace(day=2))
    lamp.status = 200
    times = [MONDAY_MORNING.replace(hour=5), MONDAY_MORNING, MONDAY_MORNING.replace(day=9)]
    assert [send_due_digest(database, now) for now in times] == [1, 2, 0]
    assert (len(everything.bodies), len(lamp.bodies)) == (2, 2)
    assert "no clear change" in everything.bodies[0] and "“What I think" in everything.bodies[0]
    assert "Lamp (shop)" in lamp.bodies[0] and "Kettle" not in lamp.bodies[0]


def test_digest_omits_quotes_if_disabled(new_database, receiver):
    database = new_database(alert_url=receiver.url, digest_cron="0 8 * * *", alert_quotes=False)
    insert_reviews(database, build_usual_reviews())
    send_due_digest(database)
    [body] = receiver.bodies
    assert "price 14" in body and "What I think" not in body


@pytest.mark.parametrize(
    ("cron", "message"), [("weekly", "Invalid digest_cron"), ("0 8 * * 1", "no alert URL")]
)
def test_unusable_digest_settings_are_errors(new_database, cron, message):
    with pytest.raises(InputError, match=message):
        send_due_digest(new_database(digest_cron=cron))


def test_apprise_is_not_imported_without_url(database, tmp_path):
    script = """
import sys
from nightscore import Client
from nightscore.tasks.monitoring import alerts, digest
with Client() as client, alerts.alert_on_startup_failure(client.settings):
    alerts.alert_on_crashes(client.database)
    digest.send_due_digest(client.database)
    client.get_report()
assert not {"apprise", "pandas", "scipy"} & sys.modules.keys()
"""
    subprocess.run(
        [sys.executable, "-c", script], env=build_environment(tmp_path, database), check=True
    )
