"""Times the commands, a connector and Dask on a scored database, with Postgres already up."""

import json
import sys
from contextlib import ExitStack

import pandas as pd
import sqlalchemy
from harness import open_temporary_database

from helpers.services import find_free_port, run_process
from pipeline_parts.home import create_home
from pipeline_parts.measurement import measure_process

_TOPIC_QUERY = "SELECT topic, sum(negative) FROM daily_topics GROUP BY 1"
_USER_TOPICS = "login: [log in, passw*, 登录]\n"
_DASK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def measure_commands(reporter, home, corpus, row_count, batch_size):
    """Print the time and memory of each feature. One that scores reviews gets `batch_size`."""

    def report_command(name, *arguments):
        reporter.report_call(name, home.measure_command, *arguments)

    def write_batch(seed, size=batch_size):
        return corpus.get_file(size, seed=seed, day_count=1)

    size, night_size = f"{batch_size:,} rows", min(batch_size, 1000)
    sheet_path, output_path = home.directory / "labels.csv", home.directory / "predictions.parquet"
    report_command("status", "status")
    report_command("sql, daily_topics of all time", "sql", _TOPIC_QUERY)
    report_command("report", "report")
    report_command("report --product", "report", "--product", "Product 1")
    report_command("report --by country", "report", "--by", "country")
    report_command("predict, one text", "predict", "Not bad at all")
    report_command(
        f"predict --file, {size}", "predict", "--file", write_batch(1), "--out", output_path
    )
    report_command(f"evaluate, {size}", "evaluate", write_batch(1))
    report_command("labels export", "labels", "export", sheet_path)
    reporter.report_call("labels import", _measure_label_import, home, sheet_path)
    report_command("ingest, the same file again", "ingest", corpus.get_file(row_count))
    report_command(f"run, a night of {night_size:,}", "run", write_batch(2, night_size))
    report_command("run, nothing new", "run")
    reporter.report_call(f"run, SQL source of {size}", _measure_connector, home, write_batch(3))
    reporter.report_call(f"score on Dask, {size}", _measure_dask, home, write_batch(4))
    reporter.report_call("run, a new topic in topics.yml", _measure_user_topics, home)
    backup_path = home.directory / "backup.zip"
    report_command("backup", "backup", backup_path)
    reporter.report_call("restore", _measure_restore, backup_path)
    report_command("erase --dry-run", "erase", "--id", "r0-1", "--dry-run")
    report_command("erase, one review", "erase", "--id", "r0-1")
    # An erasure leaves the rewrite of large tables to the next run.
    report_command("run, after erase", "run")


def _measure_label_import(home, sheet_path):
    sheet = pd.read_csv(sheet_path, dtype=str, keep_default_na=False)
    sheet.assign(label=sheet["model_says"]).to_csv(sheet_path, index=False)
    return home.measure_command("labels", "import", sheet_path)


def _measure_connector(home, path):
    """Time a night whose reviews come from a query on another Postgres server."""
    rows = pd.read_csv(path, dtype={"app_version": str}, parse_dates=["date"])
    with open_temporary_database() as shop_database:
        url = shop_database.url.render_as_string(False)
        rows.to_sql("shop_reviews", sqlalchemy.create_engine(url), index=False)
        options = ["--query", "SELECT * FROM shop_reviews", "--url-variable", "SHOP_URL"]
        home.measure_command("sources", "add", "shop", *options, SHOP_URL=url)
        try:
            measurement = home.measure_command("run", "--json", SHOP_URL=url)
        finally:
            home.measure_command("sources", "remove", "shop")
    assert json.loads(measurement.output)["new"] == len(rows)
    return measurement


def _measure_dask(home, path):
    """Time `score` with one local Dask worker that has just started."""
    home.measure_command("ingest", path)
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    with home.open_database() as database, ExitStack() as stack:
        env = home.env | {"NIGHTSCORE_DATABASE_URL": database.url.render_as_string(False)}

        def start_dask(name, *arguments):
            command = [sys.executable, "-m", "dask", name, *arguments, *_DASK_OPTIONS]
            log_path = home.directory / f"{name}.log"
            return stack.enter_context(run_process(command, env, log_path, cwd=home.directory))

        start_dask("scheduler", "--port", port)
        with measure_process(start_dask("worker", address, "--no-nanny")) as worker:
            measurement = home.measure_command("score", "--json", NIGHTSCORE_DASK_ADDRESS=address)
    scored_count = json.loads(measurement.output)["scored"]
    return f"{measurement}, {scored_count:,} scored, worker {worker.peak_megabytes:,.0f} MB"


def _measure_user_topics(home):
    (home.directory / "topics.yml").write_text(_USER_TOPICS, encoding="utf-8")
    return home.measure_command("run")


def _measure_restore(backup_path):
    with create_home() as home, home.open_database():
        return home.measure_command("restore", backup_path)
