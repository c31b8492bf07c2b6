"""Measures wall-clock time and peak memory, and prints the results."""

import re
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Thread

import psutil


@dataclass
class Measurement:
    """The wall-clock time, peak memory and standard output of a job."""

    seconds: float = 0
    # The total resident memory of a process and its children, which exclude Postgres.
    peak_megabytes: float = 0
    output: str = ""

    def __str__(self):
        return f"{self.seconds:8.2f} s {self.peak_megabytes:6,.0f} MB"


@contextmanager
def measure_process(process):
    """Yield a `Measurement` that is filled in with the block's time and the memory of `process`."""
    measurement, is_finished, start_time = Measurement(), Event(), time.perf_counter()

    def sample_memory():
        while not is_finished.is_set():
            with suppress(psutil.NoSuchProcess):
                members = [process, *process.children(recursive=True)]
                megabytes = sum(member.memory_info().rss for member in members) / 1e6
                measurement.peak_megabytes = max(measurement.peak_megabytes, megabytes)
            # The interval grows, since a sample takes CPU time from the job.
            is_finished.wait(min(0.05 + (time.perf_counter() - start_time) / 10, 0.25))

    sampler = Thread(target=sample_memory)
    sampler.start()
    try:
        yield measurement
        measurement.seconds = time.perf_counter() - start_time
    finally:
        is_finished.set()
        sampler.join()


def measure_command(command, env=None):
    """Run `command` with the environment `env`, and return its `Measurement`."""
    process = psutil.Popen([*map(str, command)], env=env, stdout=subprocess.PIPE, text=True)
    with measure_process(process) as measurement:
        measurement.output, _ = process.communicate()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return measurement


@dataclass
class Reporter:
    """Prints one line for each result. Names that match `skip_pattern` are not measured."""

    skip_pattern: str | None = None
    failed_names: list[str] = field(default_factory=list)

    def start_section(self, title):
        print(f"\n{title} ({time.strftime('%X')})", file=sys.__stdout__, flush=True)

    def print_result(self, name, result):
        print(f"  {name:62}{result}", file=sys.__stdout__, flush=True)

    def is_skipped(self, name):
        return bool(self.skip_pattern and re.search(self.skip_pattern, name))

    @contextmanager
    def report_failure(self, name):
        """Report an exception of the block, and continue after it."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.failed_names.append(name)
            self.print_result(name, f"FAILED: {type(error).__name__}")

    def report_call(self, name, measure, *arguments):
        """Print the result of `measure(*arguments)` under `name`, unless that is skipped."""
        if not self.is_skipped(name):
            with self.report_failure(name):
                self.print_result(name, measure(*arguments))
