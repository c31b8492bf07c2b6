"""The nightly job as a user runs it: a new home, the embedded Postgres, and Prefect."""

import json
import os
import pty
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from helpers.support import COMMAND, EXAMPLE, build_environment, run_command, write_csv


def run_in_terminal(env, *arguments):
    controller_fd, terminal_fd = pty.openpty()
    process = subprocess.Popen(
        [COMMAND, *arguments], env=env | {"TERM": "xterm"}, stdout=terminal_fd, stderr=terminal_fd
    )
    os.close(terminal_fd)
    output = b""
    with suppress(OSError):
        while block := os.read(controller_fd, 65536):
            output += block
    os.close(controller_fd)
    assert process.wait() == 0, output
    return output.decode()


def test_run_scores_a_file_and_a_second_run_changes_nothing(tmp_path):
    home = tmp_path / "my home"
    env = build_environment(home)
    output = run_in_terminal(env, "run", str(EXAMPLE))
    read, scored = map(int, re.search(r"(\d+) new.*Scored (\d+) ", output, re.DOTALL).groups())
    assert all(part in output for part in ("Loading", "Scoring", "━", "positive", "Next:"))
    query = "SELECT count(*) AS read, count(sentiment) AS scored FROM review_scores"
    assert run_command(env, "sql", query).stdout == f"read,scored\n{read},{scored}\n"
    assert scored > 250

    history = sqlite3.connect(home / "prefect" / "prefect.db")
    assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
    assert history.execute("SELECT DISTINCT state_type FROM task_run").fetchall() == [
        ("COMPLETED",)
    ]
    assert history.execute("SELECT key FROM artifact").fetchall() == [("nightly",)]
    tasks = {name.split("-")[0] for (name,) in history.execute("SELECT name FROM task_run")}
    assert {"load", "validate", "clean_rows", "write", "score_pending"} <= tasks

    # Two concurrent runs, whose child processes also report their imports.
    tracing_env = env | {"PYTHONPROFILEIMPORTTIME": "1"}
    with ThreadPoolExecutor(2) as pool:
        processes = list(
            pool.map(lambda _: run_command(tracing_env, "run", EXAMPLE, "--json"), range(2))
        )
    for process in processes:
        result = json.loads(process.stdout)
        assert (result["unchanged"], result["new"], result["scored"]) == (read, 0, 0)
        imported = set(re.findall(r"\| +(\w+)$", process.stderr, re.MULTILINE))
        assert "prefect" in imported
        assert not {"tensorflow", "great_expectations", "distributed", "docket"} & imported
    task_counts = (
        "SELECT count(*) FROM task_run WHERE state_type = 'COMPLETED' GROUP BY flow_run_id"
    )
    assert [count > 10 for (count,) in history.execute(task_counts)] == [True] * 3

    no_text = write_csv(tmp_path / "a.csv", "id,stars", [("a1", 5), ("a2", 4)])
    failed = run_command(env, "run", no_text, status=2)
    assert failed.stderr.count("\n") == 1 and "--text" in failed.stderr and not failed.stdout
    assert "no such file" in run_command(env, "run", "missing.csv", status=2).stderr
    assert run_command(env, "sql", query).stdout == f"read,scored\n{read},{scored}\n"
