"""Times small jobs as whole processes, with no server running."""

import os
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack

from pipeline_parts.home import create_home
from pipeline_parts.measurement import measure_command

_REFERENCE_NAME = "import prefect.flows, great_expectations, tensorflow"


def measure_startup(reporter, corpus, round_count, released_command):
    """Print the median time of each job. The jobs alternate with the reference import."""
    reporter.start_section(f"Small jobs, median of {round_count}")
    seconds = defaultdict(list)
    with ExitStack() as stack:
        homes = {"": stack.enter_context(create_home())}
        if released_command:
            homes[", released"] = stack.enter_context(create_home(released_command))
        # The first round creates the databases, and is not counted.
        for seed in range(round_count + 1):
            reference = measure_command(
                [sys.executable, "-c", _REFERENCE_NAME], os.environ | {"DO_NOT_TRACK": "1"}
            )
            seconds[_REFERENCE_NAME].append(reference.seconds)
            commands = {
                "night of 1,000": ["run", corpus.get_file(1000, seed=seed, day_count=1)],
                "night with nothing new": ["run"],
                "predict": ["predict", "Not bad at all"],
                "status": ["status"],
                "--help": ["--help"],
            }
            for suffix, home in homes.items():
                for name, arguments in commands.items():
                    seconds[name + suffix].append(home.measure_command(*arguments).seconds)
    medians = {name: statistics.median(values[1:]) for name, values in seconds.items()}
    for name, median in medians.items():
        ratio = median / medians[_REFERENCE_NAME]
        reporter.print_result(
            name, f"{median:8.2f} s, {ratio:.2f}× the import, first {seconds[name][0]:.1f} s"
        )
