"""Prints the result of a run: its notes, loads, scores and findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nightscore.cli.output import (
    print_line,
    print_warning,
    to_json,
)
from nightscore.errors import NightscoreError
from nightscore.formatting import format_count

if TYPE_CHECKING:
    from nightscore.results.ingest import IngestResult
    from nightscore.results.runs import RunResult


@contextmanager
def print_partial_result(as_json: bool) -> Iterator[None]:
    """Print the `partial_result` of an error that the block raises, then re-raise the error."""
    try:
        yield
    except NightscoreError as error:
        if error.partial_result:
            print_run(error.partial_result, as_json)
        raise


def print_run(result: RunResult, as_json: bool) -> None:
    """Print notes and warnings to stderr, and the result to stdout."""
    for load in result.ingest.loads if result.ingest else []:
        for note in [f"Not loaded. {load.problem}"] if load.problem else load.notes:
            print_warning(f"{load.name}: {note}")
    for warning in result.warnings or []:
        print_warning(f"Warning: {warning}")
    if as_json:
        print_line(to_json(result))
        return
    if result.ingest:
        _print_loads(result.ingest)
    if result.scoring:
        print_line(format_scoring_summary(result))
    for finding in result.findings or []:
        print_line(f"Health: {finding.message}")


def format_scoring_summary(result: RunResult) -> str:
    """Describe how many reviews a run scored, skipped and failed on. It must have scored."""
    assert result.scoring
    summary = f"Scored {format_count(result.scoring.scored, 'review')}"
    summary += f" on {result.device}." if result.device else "."
    if unsupported_count := result.scoring.unsupported_language:
        summary += f" {unsupported_count:,} in an unsupported language got no score."
    if failed_count := result.scoring.failed:
        summary += f" {failed_count:,} failed; `nightscore score --retry-failed` retries them."
    return summary


def _print_loads(result: IngestResult) -> None:
    for load in result.loads:
        if load.load:
            print_line(
                f"Load {load.load}, {load.name}: {load.read:,} read, {load.new:,} new, "
                f"{load.updated:,} updated, {load.unchanged:,} unchanged, "
                f"{load.rejected:,} rejected."
            )
    if not result.read:
        print_line("Nothing new to load.")
    if result.rejected:
        print_line("`nightscore rejects list` shows the rejected rows.")
