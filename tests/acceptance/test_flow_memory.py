import subprocess
import sys

from helpers.support import build_environment

SCRIPT = """
import gc, time, weakref
import numpy as np
from nightscore.flows.hosting.prefect_client import connect_prefect
from nightscore.settings import load_settings

with connect_prefect(load_settings()):
    from nightscore.flows.runtime.decorators import as_flow, as_retried_task, as_task

    retained = weakref.WeakValueDictionary()

    def clean_batch(batch):
        cleaned = batch + 1
        retained[id(batch)], retained[id(cleaned)] = batch, cleaned
        return cleaned

    def load_batches():
        for _ in range(10):
            as_task(clean_batch)(np.zeros(5))
        # An event holds its task's context until it has been sent.
        deadline = time.monotonic() + 30
        while len(retained) > 2 and time.monotonic() < deadline:
            time.sleep(0.5)
            gc.collect()
        print(len(retained))

    @as_flow
    def nightly():
        as_retried_task(load_batches)()

    nightly()
"""


def test_load_releases_the_batches_of_finished_tasks(tmp_path):
    command = [sys.executable, "-P", "-c", SCRIPT]
    retained = subprocess.check_output(command, env=build_environment(tmp_path))
    assert int(retained) <= 2
