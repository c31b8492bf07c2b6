"""The temporary Prefect server, whose start-up relies on internals of Prefect and Alembic."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from helpers.support import build_environment
from nightscore.errors import NightscoreError
from nightscore.flows.hosting.prefect_server import find_or_start_server
from nightscore.settings import Settings

TASK_COUNT = 150
FLOW_SCRIPT = f"""
from nightscore.flows.hosting.prefect_client import connect_prefect
from nightscore.settings import load_settings

with connect_prefect(load_settings()):
    from prefect import get_run_logger
    from prefect.artifacts import create_markdown_artifact
    from nightscore.flows.runtime.decorators import as_flow, as_task

    @as_flow
    def example():
        get_run_logger().warning("A message")
        create_markdown_artifact("A summary", key="example")
        for _ in range({TASK_COUNT}):
            as_task(lambda: None)()

    example()
"""


def run_script(script, env):
    return subprocess.run(
        [sys.executable, "-P", "-c", script], env=env, check=True, capture_output=True, text=True
    )


def query_history(directory, query):
    with closing(sqlite3.connect(directory / "prefect.db")) as database:
        return database.execute(query).fetchall()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A home in which one flow has run."""
    path = tmp_path_factory.mktemp("home")
    assert run_script(FLOW_SCRIPT, build_environment(path)).stderr == ""
    return path


def test_flow_run_is_stored_with_every_task_its_log_and_its_artifact(home):
    for query, expected_row in {
        "SELECT state_type FROM flow_run": ("COMPLETED",),
        "SELECT state_type, count(*) FROM task_run GROUP BY 1": ("COMPLETED", TASK_COUNT),
        "SELECT count(*) FROM log WHERE message = 'A message'": (1,),
        "SELECT key, data FROM artifact": ("example", '"A summary"'),
    }.items():
        assert query_history(home / "prefect", query) == [expected_row]


def test_every_route_is_served_only_with_the_password_and_to_no_other_origin(home):
    with find_or_start_server(Settings(home=home)) as wait_for_server:
        variables = wait_for_server()
        credentials = tuple(variables["PREFECT_API_AUTH_STRING"].split(":"))
        with httpx.Client(base_url=variables["PREFECT_API_URL"], trust_env=False) as client:
            assert client.base_url.host == "127.0.0.1"
            assert client.post("/task_runs/count").status_code == 401
            assert client.post("/task_runs/count", auth=("a", "b")).status_code == 401
            response = client.post(
                "/task_runs/count", auth=credentials, headers={"Origin": "http://localhost:1"}
            )
            assert response.json() == TASK_COUNT
            assert "access-control-allow-origin" not in response.headers
            assert client.get("/deployments/name/a/b", auth=credentials).status_code == 404


def test_new_database_equals_one_that_prefect_upgrades_from_its_first_version(home, tmp_path):
    (tmp_path / "prefect").mkdir()
    (tmp_path / "prefect" / "prefect.db").touch()
    with find_or_start_server(Settings(home=tmp_path)) as wait_for_server:
        wait_for_server()

    def describe_schema(directory):
        # Alembic writes a table's constraints in no fixed order.
        definitions = {
            name: sorted(line.strip(", \t") for line in (sql or "").splitlines())
            for name, sql in query_history(directory, "SELECT name, sql FROM sqlite_master")
        }
        return definitions, query_history(directory, "SELECT * FROM alembic_version")

    assert describe_schema(home / "prefect") == describe_schema(tmp_path / "prefect")


def test_corrupt_database_is_reported_without_a_traceback(tmp_path, capfd):
    (tmp_path / "prefect").mkdir()
    (tmp_path / "prefect" / "prefect.db").write_text("Not SQLite. " * 100)
    with (
        find_or_start_server(Settings(home=tmp_path)) as wait_for_server,
        pytest.raises(NightscoreError, match="can be removed"),
    ):
        wait_for_server()
    assert capfd.readouterr().err == ""
