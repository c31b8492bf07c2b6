"""Measures the rates of loading and scoring, beside those of plain pandas and Keras."""

import json
import sys
from functools import cache
from pathlib import Path

import psutil
from harness import open_temporary_database

from helpers.support import fetch_column
from pipeline_parts.home import create_home
from pipeline_parts.measurement import measure_command

_PLAIN_SCRIPT = Path(__file__).parent.with_name("plain_pipeline.py")
# The plain pipeline is slow and holds all rows in memory, so its rates are measured on this many.
_PLAIN_ROW_COUNT, _PLAIN_LOAD_ROW_COUNT = 20_000, 100_000
# Its rate varies by half from one process to the next, and a slow one would inflate every ratio.
_PLAIN_REPEAT_COUNT = 3


@cache
def measure_plain_rate(corpus, row_count=_PLAIN_ROW_COUNT, *flags):
    """Return the plain pipeline's best rate in rows a second, without its start-up."""
    with open_temporary_database() as database:
        url = database.url.render_as_string(False)
        command = [sys.executable, _PLAIN_SCRIPT, corpus.get_file(row_count), url, *flags]
        seconds = [float(measure_command(command).output) for _ in range(_PLAIN_REPEAT_COUNT)]
    return row_count / min(seconds)


def measure_file_to_scores(reporter, home, corpus, row_count, plain_rate=None, suffix=""):
    """Time `run` on a file of `row_count` reviews, which `home` then holds as load 1."""
    measurement = home.measure_command("run", corpus.get_file(row_count), "--json")
    result, rate = json.loads(measurement.output), row_count / measurement.seconds
    assert result["new"] == row_count, result
    details = [f"{rate:,.0f} rows/s", f"{result['scored']:,} scored", result["seconds"]]
    if plain_rate:
        details.insert(1, f"{rate / plain_rate:.1f}× the plain {plain_rate:,.0f}")
    reporter.print_result(f"file to scores{suffix}", ", ".join(map(str, [measurement, *details])))


def measure_ingest(reporter, corpus, row_count):
    """Time `ingest`, beside `to_sql` with no validation or cleaning. Postgres is up for both."""
    with create_home() as home, home.open_database():
        measurement = home.measure_command("ingest", corpus.get_file(row_count))
    rate = row_count / measurement.seconds
    plain_rate = measure_plain_rate(corpus, min(row_count, _PLAIN_LOAD_ROW_COUNT), "--only-load")
    reporter.print_result(
        "ingest",
        f"{measurement}, {rate:,.0f} rows/s, {rate / plain_rate:.2f}× to_sql's {plain_rate:,.0f}",
    )


def measure_postgres(reporter, corpus, row_count):
    """Measure Postgres's CPU time and storage for a review, which limit scaling out."""
    with create_home(scoring_mode="fast") as home, home.open_database() as database:
        for arguments in (["ingest", corpus.get_file(row_count)], ["score"]):
            initial_seconds = _get_postgres_cpu_seconds(database)
            home.measure_command(*arguments)
            microseconds = 1e6 * (_get_postgres_cpu_seconds(database) - initial_seconds) / row_count
            reporter.print_result(
                f"Postgres CPU, {arguments[0]}", f"{microseconds:.0f} µs a review"
            )
        [size] = fetch_column(database, "SELECT pg_database_size(current_database())")
        reporter.print_result("Postgres storage", f"{size / row_count:,.0f} bytes a review")


def _get_postgres_cpu_seconds(database):
    """Return the CPU time of the embedded server, including that of closed connections."""
    [backend_pid] = fetch_column(database, "SELECT pg_backend_pid()")
    postmaster = psutil.Process(backend_pid).parent()
    return sum(sum(member.cpu_times()[:4]) for member in (postmaster, *postmaster.children()))
