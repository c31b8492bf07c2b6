"""Two clients in one process, each with its own embedded Postgres and Prefect server."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from helpers.services import find_free_port
from helpers.support import build_environment, generate_plain_reviews, write_labelled_csv

PASSWORD = "secret-of-the-first-client"
# A new interpreter, so that the side effects of every first import are observed.
SCRIPT = f"""
import asyncio, gc, json, logging, os, signal
from concurrent.futures import ThreadPoolExecutor
import psutil

def get_process_state():
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
    return dict(
        environment=dict(os.environ),
        gc=[gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()],
        root_logger=[repr(logging.root.handlers), logging.root.level],
        sigterm=repr(signal.getsignal(signal.SIGTERM)),
        # Python starts its resource tracker when any library creates a multiprocessing lock.
        children=[command for command in commands if "resource_tracker" not in command],
    )

async def run_in_event_loop(client):
    return client.run("second.csv", source="second")

state_before = get_process_state()
from nightscore import Client, Settings

updates = []
first_settings = Settings(
    home="first", device="cpu", time_zone="Asia/Tokyo", dashboard_password={PASSWORD!r}
)
with Client(first_settings, progress=updates.append) as first:
    with Client(Settings(home="second", device="cpu")) as second:
        results = [first.run("first.csv"), asyncio.run(run_in_event_loop(second))]
        with ThreadPoolExecutor(2) as executor:
            results += executor.map(Client.score, (first, second))
        statuses = [client.get_status().model_dump(mode="json") for client in (first, second)]
        row_count = len(second.sql("TABLE review_scores"))

with open("report.json", "w") as file:
    json.dump(
        dict(
            state_before=state_before,
            state_after=get_process_state(),
            results=[result.model_dump(mode="json") for result in results],
            statuses=statuses,
            row_count=row_count,
            finished=[(u.description, u.completed) for u in updates if u.is_finished],
        ),
        file,
    )
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("clients")


@pytest.fixture(scope="module")
def report(directory):
    write_labelled_csv(directory / "first.csv", generate_plain_reviews(3))
    write_labelled_csv(directory / "second.csv", generate_plain_reviews(5, seed=1))
    (directory / "user").mkdir()
    # Nothing listens on the proxy's port, so a request that goes through it fails.
    env = {
        name: value
        for name, value in build_environment(directory / "unused").items()
        if not name.lower().endswith("_proxy")
    } | {"HOME": str(directory / "user"), "http_proxy": f"http://127.0.0.1:{find_free_port()}"}
    process = subprocess.run(
        [sys.executable, "-P", "-c", SCRIPT], env=env, cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    output = process.stdout + process.stderr
    return json.loads((directory / "report.json").read_text()) | {"output": output}


def test_each_flow_uses_the_settings_of_its_client(report, directory):
    assert [result["scored"] for result in report["results"]] == [3, 5, 0, 0]
    actual = [(status["scored"], status["time_zone"]) for status in report["statuses"]]
    assert actual == [(3, "Asia/Tokyo"), (5, "UTC")]
    assert report["row_count"] == 5
    assert not (directory / "unused").exists()
    assert not (directory / "user" / ".prefect").exists()


@pytest.mark.parametrize(("index", "home"), [(0, "first"), (1, "second")])
def test_each_home_stores_only_its_own_prefect_history(report, directory, index, home):
    expected_ids = {result["flow_run_id"] for result in report["results"][index::2]}
    with closing(sqlite3.connect(directory / home / "prefect" / "prefect.db")) as history:
        states = dict(history.execute("SELECT id, state_type FROM flow_run"))
        assert states == dict.fromkeys(expected_ids, "COMPLETED")
        for table in ("task_run", "log", "artifact"):
            rows = history.execute(f"SELECT flow_run_id FROM {table}")
            assert {flow_run_id for (flow_run_id,) in rows} == expected_ids
        assert PASSWORD not in "".join(history.iterdump())


def test_clients_restore_the_process_state(report):
    assert report["state_after"] == report["state_before"]


def test_progress_goes_to_the_callback_and_nothing_is_printed(report):
    assert [count for _, count in report["finished"]] == [3, 3]
    assert report["finished"][-1][0] == "Scoring"
    assert report["output"] == ""
