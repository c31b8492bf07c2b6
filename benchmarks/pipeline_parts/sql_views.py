"""Times the queries that a BI tool sends to the views, on an idle database and during scoring."""

import statistics
import time
from collections import defaultdict

from helpers.services import run_process
from helpers.support import execute_sql, fetch_column, wait_until

_TREND_SQL = """
SELECT day, product, sum(positive)::float / nullif(sum(scored), 0) FROM daily_sentiment
WHERE day > current_date - 90 {} GROUP BY 1, 2 ORDER BY 1, 2
"""
_TOPIC_TREND_SQL = """
SELECT day, topic, sum(mentions), sum(negative) FROM daily_topics
WHERE product = '{}' AND day > current_date - 90 GROUP BY 1, 2 ORDER BY 1, 2
"""
_LATEST_NEGATIVE_SQL = """
SELECT reviewed_at, probability, text FROM review_scores
WHERE product = '{}' AND sentiment = 'negative' ORDER BY reviewed_at DESC LIMIT 100
"""
_LATEST_COMPLAINTS_SQL = """
SELECT reviewed_at, topic, passage FROM review_scores JOIN review_topics t USING (review_id)
WHERE product = 'Product 1' AND t.sentiment = 'negative' ORDER BY reviewed_at DESC LIMIT 100
"""
_QUERIES = {
    "90-day trend, all products": _TREND_SQL.format(""),
    "90-day trend, largest product": _TREND_SQL.format("AND product = 'Product 1'"),
    "90-day topic trend, largest product": _TOPIC_TREND_SQL.format("Product 1"),
    "90-day topic trend, smallest product": _TOPIC_TREND_SQL.format("Product 200"),
    "latest 100 negative, largest product": _LATEST_NEGATIVE_SQL.format("Product 1"),
    "latest 100 negative, smallest product": _LATEST_NEGATIVE_SQL.format("Product 200"),
    "latest 100 complaints, largest product": _LATEST_COMPLAINTS_SQL,
}
# With fewer reviews, scoring would end before the queries, which then run only while it is idle.
_MIN_RESCORED_COUNT = 250_000
_QUEUE_RESCORING_SQL = """
INSERT INTO pending (review_id, size, rescore, day)
SELECT id, size, true, day FROM reviews ORDER BY id DESC LIMIT 1000000
"""
_ROUND_COUNT = 11


def measure_views(reporter, home, database):
    """Print the median and the worst time of each query."""
    if reporter.is_skipped("SQL"):
        return
    with reporter.report_failure("SQL"):
        _print_times(reporter, "SQL", _measure_queries(database))
        if fetch_column(database, "SELECT max(id) FROM reviews")[0] >= _MIN_RESCORED_COUNT:
            _print_times(reporter, "SQL during scoring", _measure_during_scoring(home, database))


def _measure_during_scoring(home, database):
    def count_batches():
        return fetch_column(database, "SELECT count(*) FROM scored_batches")[0]

    initial_count = count_batches()
    execute_sql(database, _QUEUE_RESCORING_SQL)
    try:
        with run_process([home.program, "score"], home.env, home.directory / "score.log") as scorer:
            wait_until(lambda: count_batches() > initial_count)
            milliseconds = _measure_queries(database, interval_seconds=0.3)
            assert scorer.poll() is None, "Scoring ended before the queries did."
            return milliseconds
    finally:
        execute_sql(database, "TRUNCATE pending")


def _measure_queries(database, interval_seconds=0):
    milliseconds = defaultdict(list)
    for _ in range(_ROUND_COUNT):
        for name, query in _QUERIES.items():
            start_time = time.perf_counter()
            execute_sql(database, query)
            milliseconds[name].append(1000 * (time.perf_counter() - start_time))
        time.sleep(interval_seconds)
    return milliseconds


def _print_times(reporter, prefix, milliseconds):
    for name, times in milliseconds.items():
        reporter.print_result(
            f"{prefix}: {name}", f"{statistics.median(times):7.0f} ms, worst {max(times):.0f} ms"
        )
