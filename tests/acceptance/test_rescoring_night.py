"""A night that finds a rescoring in the queue, as after an upgrade or a promotion."""

from datetime import date, timedelta

from helpers.support import (
    build_environment,
    execute_sql,
    fetch_column,
    generate_plain_reviews,
    ingest_file,
    run_json_command,
    score_reviews,
    write_csv,
)


def test_alerts_are_sent_before_old_reviews_are_rescored(database, model, serve_http, tmp_path):
    def load_reviews(ages_in_days, reviews):
        rows = [
            (f"{age}-{index}", date.today() - timedelta(age), "Kettle", text)
            for age in ages_in_days
            for index, (text, _) in enumerate(reviews)
        ]
        ingest_file(database, write_csv(tmp_path / "a.csv", "id,date,product,review", rows))

    load_reviews([400, *range(1, 31)], list(generate_plain_reviews(12)))
    score_reviews(database, model)
    execute_sql(
        database,
        "INSERT INTO pending (review_id, size, rescore, day) "
        "SELECT id, size, true, day FROM reviews",
    )
    load_reviews([0], [review for review in generate_plain_reviews(80, 1) if not review[1]])

    pending_counts = []

    def receive_alert(request):
        pending_counts.extend(fetch_column(database, "SELECT count(*) FROM pending"))
        return {}

    alert_url = serve_http(receive_alert).url.replace("http", "json", 1)
    env = build_environment(database.settings.home, database, alert_url=alert_url)
    result = run_json_command(env, "run")
    assert ["negative_share"] in [finding["measures"] for finding in result["findings"]]
    assert pending_counts == [12]
    assert [result["scored"]] == fetch_column(database, "SELECT count(*) FROM reviews")
