import os
import pickle
import subprocess
import sys

import psutil
import pytest

from helpers.services import wait_for_exit
from helpers.support import wait_until
from nightscore.errors import InputError
from nightscore.progress import use_progress_callback
from nightscore.worker_process import WorkerExitedError, WorkerProcess, WorkerTimeoutError

# Evaluates each request as a Python expression.
WORKER_PROGRAM = """
import os, threading
from nightscore.errors import InputError
from nightscore.progress import track_progress
from nightscore.worker_process import serve_requests

def report_progress():
    with track_progress("Training", 3) as advance:
        advance(2)
    return "done"

serve_requests(lambda request: eval(request))
"""
BLOCK_FOREVER = "threading.Event().wait()"


@pytest.fixture
def worker():
    process = WorkerProcess("-c", WORKER_PROGRAM, env=os.environ | {"GREETING": "hello"})
    yield process
    process.stop()


@pytest.mark.parametrize(("has_early_request", "expected_steps"), [(False, [1, 2]), (True, [1])])
def test_warm_up_stops_when_a_request_has_arrived(tmp_path, has_early_request, expected_steps):
    marker_path = tmp_path / "warming-up"
    program = f"""
import pathlib, select, sys
from nightscore.worker_process import serve_requests

steps, marker_path = [], pathlib.Path({str(marker_path)!r})

def run_first_step():
    steps.append(1)
    if {has_early_request}:
        marker_path.touch()
        select.select([int(sys.argv[-1])], [], [])

def run_second_step():
    steps.append(2)
    marker_path.touch()

serve_requests(lambda request: steps, warm_up_steps=[run_first_step, run_second_step])
"""
    worker = WorkerProcess("-c", program)
    worker.start()
    try:
        wait_until(marker_path.exists)
        assert worker.send_request(None) == expected_steps
    finally:
        worker.stop()


def test_timeout_covers_sending_to_a_worker_that_never_reads():
    # The worker exits by itself, so a timeout that is not applied gives a different error.
    worker = WorkerProcess("-c", "import time; time.sleep(60)")
    with pytest.raises(WorkerTimeoutError, match=r"within 0\.2 s") as caught:
        worker.send_request(b"x" * 5_000_000, timeout_seconds=0.2)
    assert caught.value.timeout_seconds == 0.2


def test_timeout_kills_the_worker_and_the_next_request_starts_another(worker):
    pid = worker.send_request("os.getpid()")
    with pytest.raises(WorkerTimeoutError):
        worker.send_request(BLOCK_FOREVER, timeout_seconds=0.2)
    assert not psutil.pid_exists(pid)
    assert worker.send_request("os.getpid()") != pid


@pytest.mark.parametrize(
    ("expression", "return_code"), [("os._exit(3)", 3), ("os.kill(os.getpid(), 9)", -9)]
)
def test_exit_raises_an_error_with_the_return_code(worker, expression, return_code):
    with pytest.raises(WorkerExitedError, match=f"status {return_code}") as caught:
        worker.send_request(expression, timeout_seconds=600)
    assert pickle.loads(pickle.dumps(caught.value)).return_code == return_code
    assert worker.send_request("1 + 1") == 2


def test_returned_error_is_raised_and_the_worker_is_reused(worker):
    pid = worker.send_request("os.getpid()")
    with pytest.raises(InputError, match="invalid"):
        worker.send_request("InputError('invalid')")
    assert worker.send_request("os.getpid()") == pid


def test_worker_receives_env_and_cannot_write_to_stdout(worker, capfd):
    assert worker.send_request("print('noise', flush=True) or os.environ['GREETING']") == "hello"
    assert capfd.readouterr().out == ""


def test_progress_is_relayed_to_the_parent(worker):
    updates = []
    with use_progress_callback(updates.append):
        assert worker.send_request("report_progress()") == "done"
    assert [(u.completed, u.is_finished) for u in updates] == [(0, False), (2, False), (2, True)]


def test_interrupted_request_leaves_no_response_for_the_next(worker):
    def interrupt(update):
        raise KeyboardInterrupt

    with use_progress_callback(interrupt), pytest.raises(KeyboardInterrupt):
        worker.send_request("report_progress()")
    assert worker.send_request("1 + 1") == 2


def test_busy_worker_exits_with_a_killed_parent_and_never_imports_its_script(tmp_path):
    started_path = tmp_path / "started"
    request = f"open({str(started_path)!r}, 'w') and {BLOCK_FOREVER}"
    script_path = tmp_path / "script_without_main_guard.py"
    script_path.write_text(
        "from nightscore.worker_process import WorkerProcess\n"
        f"worker = WorkerProcess('-c', {WORKER_PROGRAM!r})\n"
        "print(worker.send_request('os.getpid()'), flush=True)\n"
        f"worker.send_request({request!r})\n"
    )
    with subprocess.Popen([sys.executable, script_path], stdout=subprocess.PIPE) as parent:
        worker_pid = int(parent.stdout.readline())
        wait_until(started_path.exists)
        children = psutil.Process(parent.pid).children(recursive=True)
        assert [child.pid for child in children] == [worker_pid]
        parent.kill()
    assert wait_for_exit(children)
