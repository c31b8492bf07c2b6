import json
import subprocess
import sys

from helpers.support import ROOT


def test_each_workload_survives_a_fault():
    command = [sys.executable, ROOT / "benchmarks" / "faults.py", "--rounds=8", "--lanes=1"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert (result["lost"], result["duplicated"], result["different"]) == (0, 0, 0)
    assert all(outcome["rounds"] == 1 for outcome in result["workloads"].values())
    assert result["hits"] and result["rows"]["reviews"] > 700 and result["rows"]["topics"]
