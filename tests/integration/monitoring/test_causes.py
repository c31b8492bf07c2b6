import pytest

from helpers.scored_reviews import build_reviews, build_usual_reviews, insert_reviews
from helpers.support import execute_sql
from nightscore.results.runs import RunResult
from nightscore.tasks.monitoring.alerts import alert_on_run
from nightscore.tasks.monitoring.health import check_health
from nightscore.tasks.monitoring.notifier import AlertDeliveryError

COMPLAINT = "Login is broken <!channel> @everyone *see* [this](https://example.com/x)"


@pytest.fixture
def create_history(new_database, receiver):
    """A function that returns a database with five checked weeks that end three days ago."""

    def create(**settings):
        database = new_database(alert_url=receiver.url, **settings)
        execute_sql(
            database,
            """INSERT INTO model_versions
                   (model_version, origin, architecture, languages, settings, checksum, size_bytes)
               VALUES (1, 'starter', 'lstm', '{}', '{}', '', 0);
               INSERT INTO model_deployments (model_version, reason, live_from)
               VALUES (1, 'first', now())""",
        )
        assert run_night(database, build_usual_reviews(range(3, 38), 2, app_version="4.1")) == []
        return database

    return create


def run_night(database, reviews):
    insert_reviews(database, reviews)
    findings = [finding for finding in check_health(database, 1) if finding.product]
    alert_on_run(database, "nightly", RunResult(run_id=1, findings=findings), None)
    return findings


def build_broken_release(days_ago):
    return [
        *build_reviews(8, days_ago, praise="design", app_version="4.1"),
        *build_reviews(16, days_ago, "account", app_version="4.2", text=COMPLAINT),
    ]


def test_drop_alerts_once_with_its_cause_and_an_inert_quote(create_history, receiver):
    database = create_history()
    [finding] = run_night(database, build_broken_release(2))
    run_night(database, build_broken_release(1))
    run_night(database, build_usual_reviews([0], 2, app_version="4.3"))
    assert "Login" not in finding.message
    [body] = receiver.bodies
    assert body.splitlines() == [
        "shop, Kettle: on 2024-04-05, 67% of 24 reviews were negative (usually 20%). Complaints "
        "about account rose to 16 of 24 reviews (67%), from 0%. The rise is concentrated in "
        "version 4.2, which had no reviews before: 16 of 16 reviews (100%), against 0% of the "
        "others.",
        "“Login is broken ‹!channel› ＠everyone ∗see∗ ⟦this⟧(https:∕∕example․com/x)” "
        f"(complaint about account, review {finding.review_ids[0]})",
    ]


def test_topic_spike_alerts_once_when_negative_share_is_stable(create_history, receiver):
    database = create_history(alert_quotes=False)
    for days_ago in (2, 1, 0):
        reviews = build_reviews(32, days_ago, praise="design") + build_reviews(8, days_ago, "ads")
        [finding] = run_night(database, reviews)
        assert (finding.measures, finding.topics) == (["topic_complaints"], ["ads"])
    assert receiver.bodies == [
        "shop, Kettle: on 2024-04-05, complaints about ads rose to 8 of 40 reviews (20%), from 0%."
    ]


def test_unsent_alert_keeps_no_words_of_an_erased_review(create_history, receiver):
    database = create_history()
    receiver.status = 500
    with pytest.raises(AlertDeliveryError):
        run_night(database, build_broken_release(2))
    assert "Login" not in str(execute_sql(database, "SELECT * FROM alerts, model_health"))
    execute_sql(database, "DELETE FROM reviews WHERE app_version = '4.2'")
    receiver.status = 200
    run_night(database, [])
    [body] = receiver.bodies
    assert "version 4.2" in body and "Login" not in body
