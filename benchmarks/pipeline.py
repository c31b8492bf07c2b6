"""Times nightscore as users run it, each job beside its reference in the same run.

    python benchmarks/pipeline.py DATA [PART ...]

DATA holds imdb/test.parquet (long reviews), domains.parquet (short ones) and languages/zh.parquet
(an unspaced script). Results go to standard output as they are measured, and logs to standard
error. A measurement that fails is reported, and the others still run.

parts:
  startup      small jobs with no server running, beside the import of the main libraries
  ingest       `ingest`, beside a bare `pandas.to_sql`
  postgres     the CPU time and disk space that Postgres needs for a review
  scale        file to scores in a new home, beside the plain pandas and Keras script
  interfaces   every feature: SQL views, dashboard, Python, commands, a connector and Dask
  bulk         `export` and `undo` of every review, beside --released-command

The last three share one database for each kind, row count and mode.
"""

import argparse
import sys
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import harness  # noqa: F401
from pipeline_parts import bulk, commands, dashboard, python_api, sql_views, throughput
from pipeline_parts.corpus import KINDS, Corpus
from pipeline_parts.home import create_home
from pipeline_parts.measurement import Reporter
from pipeline_parts.startup import measure_startup

SHARED_DATABASE_PARTS = ["scale", "interfaces", "bulk"]
PARTS = ["startup", "ingest", "postgres", *SHARED_DATABASE_PARTS]
DEFAULT_ROW_COUNTS = {"long": 500_000, "short": 1_000_000}


def run_parts(arguments, reporter, output_directory):
    if "startup" in arguments.parts:
        with reporter.report_failure("startup"):
            corpus = Corpus("long", arguments.data, output_directory)
            measure_startup(reporter, corpus, arguments.repeats, arguments.released_command)
    for kind in arguments.kinds:
        corpus = Corpus(kind, arguments.data, output_directory)
        row_counts = arguments.rows or [DEFAULT_ROW_COUNTS.get(kind, 100_000)]
        for part, row_count in product(["ingest", "postgres"], row_counts):
            if part in arguments.parts:
                reporter.start_section(f"{row_count:,} {kind} reviews")
                with reporter.report_failure(part):
                    getattr(throughput, f"measure_{part}")(reporter, corpus, row_count)
        if set(arguments.parts) & set(SHARED_DATABASE_PARTS):
            for row_count, mode in product(row_counts, arguments.modes):
                reporter.start_section(f"{row_count:,} {kind} reviews, {mode}")
                with reporter.report_failure("the shared database"):
                    run_shared_database_parts(arguments, reporter, corpus, row_count, mode)


def run_shared_database_parts(arguments, reporter, corpus, row_count, mode):
    plain_rate = throughput.measure_plain_rate(corpus) if "scale" in arguments.parts else None
    with create_home(scoring_mode=mode) as home:
        throughput.measure_file_to_scores(reporter, home, corpus, row_count, plain_rate)
        if "interfaces" in arguments.parts:
            batch_size = min(row_count, arguments.batch_rows)
            with home.open_database() as database:
                sql_views.measure_views(reporter, home, database)
                dashboard.measure_pages(reporter, home)
                python_api.measure_calls(reporter, home, corpus, batch_size)
                commands.measure_commands(reporter, home, corpus, row_count, batch_size)
        # These commands cost the same after any mode.
        if "bulk" in arguments.parts and mode == arguments.modes[0]:
            bulk.measure_bulk_commands(
                reporter, home, corpus, row_count, arguments.released_command
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS, default=PARTS, help="by default, all")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(DEFAULT_ROW_COUNTS))
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--modes", nargs="+", default=["fast", "balanced"])
    parser.add_argument(
        "--batch-rows",
        type=int,
        default=20_000,
        help="the most rows for a feature that loads or scores further reviews, such as `predict`",
    )
    parser.add_argument("--skip", help="a regular expression for the measurements to omit")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of the part `startup`")
    parser.add_argument("--released-command", help="an earlier release's `nightscore`, to compare")
    arguments = parser.parse_args()
    reporter = Reporter(arguments.skip)
    with TemporaryDirectory() as output_directory, redirect_stdout(sys.stderr):
        run_parts(arguments, reporter, Path(output_directory))
    if reporter.failed_names:
        sys.exit(f"These measurements failed: {'; '.join(reporter.failed_names)}.")


if __name__ == "__main__":
    main()
