"""Times `export` and `undo` of a whole load, each including the start and stop of Postgres."""

from contextlib import ExitStack

from pipeline_parts.home import create_home
from pipeline_parts.throughput import measure_file_to_scores


def measure_bulk_commands(reporter, home, corpus, row_count, released_command):
    """Time the commands in `home` and, given `released_command`, in a home with the same file."""
    with ExitStack() as stack:
        released_home = None
        if released_command:
            released_home = stack.enter_context(create_home(released_command))
            measure_file_to_scores(reporter, released_home, corpus, row_count, suffix=", released")

        def compare_command(*arguments):
            measurement = home.measure_command(*arguments)
            if not released_home:
                return measurement
            released = released_home.measure_command(*arguments)
            ratio = measurement.seconds / released.seconds
            return f"{measurement}, {ratio:.2f}× the released {str(released).strip()}"

        for suffix in (".csv", ".parquet"):
            path = home.directory / f"export{suffix}"
            reporter.report_call(f"export to {suffix}", compare_command, "export", path)
        reporter.report_call("undo", compare_command, "undo", 1)
