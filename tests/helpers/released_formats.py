"""Helpers for the released-format fixtures. They use only the command line and SQL."""

import gzip
import io
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import psycopg2

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "data" / "released"
# Stands for the working directory in every path of the dump.
DUMP_DIRECTORY = "/srv/reviews"
PUBLIC_RELATIONS = (
    *("scores", "review_scores", "daily_sentiment", "runs", "rejects"),
    *("model_versions", "model_deployments", "model_health"),
)
EXECUTABLE = str(Path(sys.executable).with_name("nightscore"))
PREFECT_COMMANDS = ("run", "score", "retrain")
# Keys whose values are lists of records with fixed keys.
RECORD_LISTS = ("loads", "runs", "deployments", "passages")


@dataclass
class Installation:
    """A database, and a working directory that contains the input files and the home."""

    database_url: str
    directory: Path

    def build_environment(self, **variables):
        return os.environ | {
            "NIGHTSCORE_DATABASE_URL": self.database_url,
            "NIGHTSCORE_HOME": str(self.directory / "home"),
            "NIGHTSCORE_DEVICE": "cpu",
            # The dump's last nightly run never gets more recent.
            "NIGHTSCORE_STALE_AFTER_HOURS": "1000000",
            **variables,
        }

    def execute_sql(self, statement):
        with closing(psycopg2.connect(self.database_url, client_encoding="utf8")) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("SET search_path = nightscore")
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def restore_dump(self):
        shutil.copytree(FIXTURE_DIRECTORY / "inputs", self.directory, dirs_exist_ok=True)
        dump = gzip.decompress((FIXTURE_DIRECTORY / "schema_0005.sql.gz").read_bytes()).decode()
        self.execute_sql(dump.replace(DUMP_DIRECTORY, str(self.directory)))

    def run_command(self, *arguments, **variables):
        """Return stdout. Only commands that need Prefect or `variables` get a subprocess."""
        command, environment = [EXECUTABLE, *map(str, arguments)], self.build_environment()
        if arguments[0] in PREFECT_COMMANDS or variables:
            process = subprocess.run(
                command, env=environment | variables, capture_output=True, text=True, timeout=900
            )
            assert process.returncode == 0, process.stderr
            return process.stdout
        [script] = entry_points(group="console_scripts", name="nightscore")
        with (
            mock.patch.dict(os.environ, environment),
            mock.patch.object(sys, "argv", command),
            redirect_stdout(io.StringIO()) as stdout,
            redirect_stderr(io.StringIO()) as stderr,
        ):
            try:
                script.load()()
            except SystemExit as exit:
                assert not exit.code, stderr.getvalue()
        return stdout.getvalue()

    def run_json(self, *arguments, **variables):
        return json.loads(self.run_command(*arguments, "--json", **variables))

    def run_serve_and_setup(self):
        """Return the JSON of `serve`, and of `setup` against the Prefect server that it starts."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        environment = self.build_environment(NIGHTSCORE_PREFECT_PORT=str(port))
        with subprocess.Popen(
            [EXECUTABLE, "serve", "--json"], env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                serve_output = json.loads(process.stdout.readline())
                setup_output = self.run_json(
                    "setup",
                    PREFECT_API_URL=f"http://127.0.0.1:{port}/api",
                    PREFECT_API_AUTH_STRING=Path(serve_output["prefect_login"]).read_text(),
                )
            finally:
                process.terminate()
                process.communicate(timeout=120)
        return {"serve": serve_output, "setup": setup_output}

    def run_command_line(self, command_line):
        """Return the JSON of a command line in json_keys.json."""
        directories = {"directory": self.directory, "fixtures": FIXTURE_DIRECTORY}
        return self.run_json(*(word.format_map(directories) for word in command_line.split()))


def collect_keys(output, prefix=""):
    """Return the key paths in a command's JSON, such as `read` and `loads[].name`."""
    if isinstance(output, list):
        return {key for record in output for key in collect_keys(record, f"{prefix}[].")}
    keys = {prefix + key for key in output}
    for key in RECORD_LISTS:
        if isinstance(output.get(key), list):
            keys |= collect_keys(output[key], prefix + key)
    return keys
