"""Injects faults into everything that writes, and compares the tables with a fault-free run's.

    python benchmarks/faults.py --rounds 1000 --lanes 2

A round copies a database, runs one workload with one fault at a random moment, runs it once more,
and compares. Every 40 consecutive rounds cover each pair of 8 workloads and 5 faults. The seed
fixes the inputs and the delays, but not the scheduling of processes.

To keep rounds fast, the workers are forked after the imports and share one model process. Chunks
and batches are small, so that a fault can occur between any of many commits. Each lane has its own
server, on a tmpfs in a private mount namespace. Without namespaces, the disk is never filled.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

# For the recount of the daily totals.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from fault_injection.cluster import Cluster
from fault_injection.inputs import write_inputs
from fault_injection.lane import ERROR_COUNTS, FAULTS, Lane
from fault_injection.services import FORK_CONTEXT, serve_model, serve_steam_reviews
from fault_injection.workloads import SQLITE_URL_VARIABLE, TEMPLATES, Workloads

_NAMESPACE_COMMAND = ("unshare", "--map-root-user", "--mount")


def run_lane(workloads: Workloads, round_indices: range, seed: int, output_path: Path) -> None:
    """Run the rounds `round_indices`, and write their outcomes to `output_path`."""
    names = list(TEMPLATES)
    with workloads.cluster.keep_running():
        lane = Lane(workloads)
        row_counts, rounds = lane.measure_baselines(), []
        for index in round_indices:
            # The numbers of workloads and faults are coprime, so every pair occurs.
            name, fault = names[index % len(names)], FAULTS[index % len(FAULTS)]
            if fault == "fill_disk" and not workloads.cluster.has_own_disk:
                fault = "crash_server"
            start_time = time.perf_counter()
            outcome = lane.run_round(name, fault, f"{seed} {index}")
            seconds = time.perf_counter() - start_time
            rounds.append((name, fault, {"rounds": 1} | outcome))
            counts = dict(+Counter(outcome))
            print(f"round {index}, {name}, {fault}, {seconds:.1f} s: {counts}", file=sys.stderr)
    output_path.write_text(json.dumps({"rows": row_counts, "rounds": rounds}))


def run_rounds(round_count: int, lane_count: int, seed: int, has_own_disk: bool) -> dict[str, Any]:
    """Run the rounds in parallel lanes, and return their totals."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        inputs = write_inputs(directory, random.Random(seed))
        model = stack.enter_context(serve_model())
        store_url = stack.enter_context(serve_steam_reviews(inputs.store_texts))
        stack.enter_context(patch.dict(os.environ, {SQLITE_URL_VARIABLE: inputs.sqlite_url}))
        stack.enter_context(patch("nightscore.sources.batching.CHUNK_ROWS", 80))
        stack.enter_context(patch("nightscore.tasks.scoring.batch.BATCH_ROWS", 30))
        processes = {}
        for index in range(lane_count):
            cluster = Cluster(directory / f"home{index}", has_own_disk)
            start, end = (round_count * n // lane_count for n in (index, index + 1))
            path = directory / f"lane{index}.json"
            workloads = Workloads(cluster, model, inputs, store_url)
            arguments = (workloads, range(start, end), seed, path)
            processes[path] = FORK_CONTEXT.Process(target=run_lane, args=arguments)
            processes[path].start()
        for process in processes.values():
            process.join()
        if any(process.exitcode for process in processes.values()):
            raise SystemExit("A lane failed.")
        lanes = [json.loads(path.read_text()) for path in processes]
    totals: Counter[str] = Counter()
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for name, fault, outcome in (entry for lane in lanes for entry in lane["rounds"]):
        totals.update(outcome)
        groups[name] += outcome
        groups[fault] += outcome
    return {
        **totals,
        "rows": lanes[0]["rows"],
        "workloads": {name: groups[name] for name in TEMPLATES},
        "faults": {name: groups[name] for name in FAULTS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--lanes", type=int, default=2, help="The number of parallel servers.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.in_namespace and shutil.which("unshare"):
        command = [*_NAMESPACE_COMMAND, sys.executable, *sys.argv, "--in-namespace"]
        if subprocess.call([*_NAMESPACE_COMMAND, "true"]) == 0:
            os.execvp(command[0], command)
    result = run_rounds(
        max(arguments.rounds, 1), max(arguments.lanes, 1), arguments.seed, arguments.in_namespace
    )
    print(json.dumps(result, indent=2))
    sys.exit(any(result[name] for name in ERROR_COUNTS))


if __name__ == "__main__":
    main()
