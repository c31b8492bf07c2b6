"""Times the Python API with its libraries already imported."""

from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from multiprocessing import get_context

import pandas as pd
import psutil

import nightscore
from nightscore.results.browsing import ReviewFilter, ReviewQuery
from pipeline_parts.measurement import measure_process


def measure_calls(reporter, home, corpus, batch_size):
    """Print the time and memory of each call. A child process makes them, to isolate its memory."""
    if reporter.is_skipped("Python"):
        return
    path = corpus.get_file(batch_size, seed=1, day_count=1)
    with (
        reporter.report_failure("Python"),
        ProcessPoolExecutor(1, get_context("spawn")) as executor,
    ):
        reporter.failed_names = executor.submit(_make_calls, reporter, home, path).result()


def _make_calls(reporter, home, path):
    """Return the names of all the measurements that have failed so far."""
    batch = pd.read_csv(path)
    all_time = ReviewFilter(first_day=date.today() - timedelta(1096), last_day=date.today())
    last_week = all_time.replace_period(date.today() - timedelta(7), date.today())
    size = f"{len(batch):,} rows"
    with nightscore.Client(home.settings) as client:
        client.predict(["Not bad at all"])
        client.ingest(batch[:1], source="warm-up")
        client.undo(client.list_loads()[0].load)
        client.explain_drop(last_week)
        trend = client.get_sentiment_trend(all_time)
        calls = {
            "predict, one text": lambda: client.predict(["Not bad at all"]),
            f"predict, {size}": lambda: client.predict(batch["review"]),
            "get_status": client.get_status,
            "get_report": client.get_report,
            "get_sentiment_trend, all time": lambda: client.get_sentiment_trend(all_time),
            "rank_topics, all time": lambda: client.rank_topics(all_time, trend),
            "explain_drop": lambda: client.explain_drop(last_week),
            "search_reviews": lambda: client.search_reviews(
                all_time, ReviewQuery(sentiment="negative", country="JP")
            ),
            f"sql, {size}": lambda: client.sql(f"TABLE review_scores LIMIT {len(batch)}"),
            "export, one product": lambda: client.export(
                home.directory / "product.parquet", product="Product 200"
            ),
            f"ingest, {size}": lambda: client.ingest(batch, source="python"),
            f"undo, {size}": lambda: client.undo(client.list_loads()[0].load),
        }
        for name, call in calls.items():
            reporter.report_call(f"Python: {name}", _measure_call, call)
    return reporter.failed_names


def _measure_call(call):
    with measure_process(psutil.Process()) as measurement:
        call()
    return measurement
