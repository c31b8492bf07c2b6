"""Runs rounds on one server: a workload with a fault, the workload again, and a comparison."""

import random
import shutil
import sys
import time
from collections import Counter
from multiprocessing.process import BaseProcess
from typing import Any

from fault_injection.cluster import ROUND_DATABASE
from fault_injection.services import FORK_CONTEXT
from fault_injection.workloads import TEMPLATES, Workloads
from helpers.totals import ORPHANED_ROWS, SENTIMENT_DIFFERENCE, TOPIC_DIFFERENCE
from nightscore.errors import NightscoreError

FAULTS = ("kill_worker", "terminate_connections", "crash_server", "run_twice", "fill_disk")
ERROR_COUNTS = ("lost", "duplicated", "different", "wrong_totals", "crashed", "failed_reruns")

_WORKER_TIMEOUT_SECONDS = 300
# A worker's exit status after a NightscoreError. Any other exception exits with 1.
_HANDLED_ERROR_STATUS = 3

# Each query returns a key as text, followed by the values to compare. Ids differ between rounds.
_REVIEW_KEY = "source, CASE WHEN length(external_id) < 30 THEN external_id END, text"
_COMPARISON_QUERIES = {
    "reviews": f"""
        SELECT concat_ws('|', {_REVIEW_KEY}), product, day, rating, label, tone_label, status,
               sentiment, tone, model_version, probability
        FROM review_scores""",
    "topics": f"""
        SELECT concat_ws('|', {_REVIEW_KEY}, topic, t.sentiment), passage, t.probability
        FROM counted_topics t JOIN review_scores USING (review_id)""",
    "rejects": "SELECT concat_ws('|', file, line), reason FROM rejects",
    "loads": """
        SELECT name, read, new, updated, rejected, undone_at IS NULL FROM loads
        WHERE digest IS NOT NULL""",
    "counts": """
        SELECT '', (SELECT count(*) FROM review_versions), (SELECT count(*) FROM pending),
               (SELECT count(*) FROM incoming), (SELECT count(*) FROM erased),
               (SELECT count(*) FROM pending_rewrites), (SELECT count(*) FROM model_files)""",
}

type Rows = dict[tuple[str, str, int], tuple[Any, ...]]


class Lane:
    """Has a method for each of `FAULTS`, which returns the workers that it started."""

    def __init__(self, workloads: Workloads) -> None:
        self._workloads, self._cluster = workloads, workloads.cluster
        self._expected_rows: dict[str, Rows] = {}
        self._max_score_counts: dict[str, int] = {}
        self._baseline_seconds: dict[str, float] = {}
        self._generator = random.Random()
        self._name = ""
        self._was_hit = False

    def measure_baselines(self) -> Counter[str]:
        """Run each workload without a fault, and return the number of rows that are compared."""
        self._workloads.create_templates()
        for name in TEMPLATES:
            # In this process, so that the forked workers inherit its imports.
            self._reset(name)
            self._workloads.run(getattr(self._workloads, name))
            self._expected_rows[name] = self._fetch_rows()
            self._max_score_counts[name] = self._count_written_scores()
            self._reset(name)
            start_time = time.perf_counter()
            self._join_worker(self._start_worker())
            self._baseline_seconds[name] = time.perf_counter() - start_time
        return Counter(key[0] for rows in self._expected_rows.values() for key in rows)

    def run_round(self, name: str, fault: str, seed: str) -> dict[str, int]:
        """Run one round, and return `hits` and each of `ERROR_COUNTS`."""
        self._generator.seed(seed)
        self._reset(name)
        statuses = list(map(self._join_worker, getattr(self, fault)()))
        self._cluster.server.start()
        # A backup that exists after a fault must be whole, so it is not written again.
        has_backup = self._workloads.backup_path.exists()
        rerun_status = 0 if has_backup else self._join_worker(self._start_worker())
        if name == "create_backup" and not rerun_status:
            self._cluster.copy_database("blank")
            path = self._workloads.backup_path
            self._workloads.run(lambda client: self._workloads.restore_backup(client, path))
        actual, expected = self._fetch_rows(), self._expected_rows[name]
        extra_score_count = max(0, self._count_written_scores() - self._max_score_counts[name])
        total_queries = (SENTIMENT_DIFFERENCE, TOPIC_DIFFERENCE, ORPHANED_ROWS)
        return {
            "hits": int(self._was_hit),
            "lost": len(expected.keys() - actual.keys()),
            "duplicated": len(actual.keys() - expected.keys()) + extra_score_count,
            "different": sum(
                not _are_rows_equal(actual[key], expected[key]) for key in actual.keys() & expected
            ),
            "wrong_totals": sum(len(self._cluster.execute_sql(query)) for query in total_queries),
            "crashed": statuses.count(1),
            "failed_reruns": int(rerun_status != 0),
        }

    def kill_worker(self) -> list[BaseProcess]:
        """Send SIGKILL to the worker."""
        worker = self._start_worker_and_wait()
        worker.kill()
        return [worker]

    def terminate_connections(self) -> list[BaseProcess]:
        """Terminate the worker's backends."""
        worker = self._start_worker_and_wait()
        self._cluster.execute_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            f"WHERE datname = '{ROUND_DATABASE}'",
            "postgres",
        )
        return [worker]

    def crash_server(self) -> list[BaseProcess]:
        """Send SIGKILL to Postgres, which the worker or the next command restarts."""
        worker = self._start_worker_and_wait()
        self._cluster.kill_server()
        return [worker]

    def run_twice(self) -> list[BaseProcess]:
        """Start a second worker."""
        return [self._start_worker_and_wait(), self._start_worker()]

    def fill_disk(self) -> list[BaseProcess]:
        """Fill the disk until the worker exits. The fault hits only if a write fails."""
        worker = self._start_worker_and_wait(max_fraction=0.5)
        with self._cluster.fill_disk(self._generator.choice([0, 0, 16_384, 131_072])):
            self._was_hit = self._join_worker(worker) != 0
        return [worker]

    def _reset(self, name: str) -> None:
        self._name = name
        self._cluster.copy_database(TEMPLATES[name])
        shutil.rmtree(self._workloads.backup_path.parent, ignore_errors=True)
        self._workloads.backup_path.parent.mkdir()

    def _start_worker(self) -> BaseProcess:
        def run_worker() -> None:
            try:
                self._workloads.run(getattr(self._workloads, self._name))
            except NightscoreError as error:
                print(f"  {self._name}: {error}", file=sys.stderr)
                sys.exit(_HANDLED_ERROR_STATUS)

        worker = FORK_CONTEXT.Process(target=run_worker)
        worker.start()
        return worker

    def _start_worker_and_wait(self, max_fraction: float = 1.0) -> BaseProcess:
        """Start a worker, and wait for a random part of the workload's usual duration."""
        worker = self._start_worker()
        worker.join(self._generator.uniform(0, max_fraction * self._baseline_seconds[self._name]))
        self._was_hit = worker.is_alive()
        return worker

    def _join_worker(self, worker: BaseProcess) -> int:
        worker.join(_WORKER_TIMEOUT_SECONDS)
        if worker.exitcode is None:
            worker.kill()
            raise TimeoutError(f"{self._name} ran for more than {_WORKER_TIMEOUT_SECONDS} s.")
        return worker.exitcode

    def _fetch_rows(self) -> Rows:
        rows: Rows = {}
        occurrences: Counter[tuple[str, str]] = Counter()
        for name, query in _COMPARISON_QUERIES.items():
            for key, *values in sorted(self._cluster.execute_sql(query), key=str):
                occurrences[name, key] += 1
                rows[name, key, occurrences[name, key]] = tuple(values)
        return rows

    def _count_written_scores(self) -> int:
        query = "SELECT coalesce(sum(scored), 0) FROM scored_batches"
        return int(self._cluster.execute_sql(query)[0][0])


def _are_rows_equal(actual: tuple[Any, ...], expected: tuple[Any, ...]) -> bool:
    # The last stored digits of a probability depend on the batches, which differ between rounds.
    return all(
        a == b or (isinstance(a, float) and isinstance(b, float) and abs(a - b) < 1e-4)
        for a, b in zip(actual, expected, strict=True)
    )
