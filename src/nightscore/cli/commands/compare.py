"""The `compare` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, open_client
from nightscore.cli.output import (
    format_cell,
    print_line,
    print_table,
    print_warning,
    to_json,
)
from nightscore.cli.reading_flags import with_reading_flags
from nightscore.errors import InputError, NightscoreError
from nightscore.formatting import format_count

if TYPE_CHECKING:
    from nightscore.results.training import ArchitectureScore, Comparison
    from nightscore.sources.options import ReadOptions

app = typer.Typer()

_COLUMNS = (
    *("architecture", "accuracy", "95% interval", "precision", "recall"),
    *("train s", "reviews/s", "MB"),
)


@app.command()
@with_reading_flags
def compare(
    path: Annotated[
        str | None,
        typer.Argument(help="A file of labelled or rated reviews. By default, the database's."),
    ] = None,
    architectures: Annotated[
        list[str] | None,
        typer.Option(
            "--architecture",
            metavar="NAME,...",
            help="Which to train, or `all`. By default, those that take minutes.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A training setting, for all that have it."
        ),
    ] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Use this many reviews at most.")] = None,
    from_starter: Annotated[
        bool, typer.Option("--from-starter", help="Start `default` from the shipped model.")
    ] = False,
    tune: Annotated[
        bool, typer.Option("--tune", help="First search each one's settings by cross-validation.")
    ] = False,
    minutes: Annotated[float, typer.Option(min=0, help="The total search time of --tune.")] = 30,
    save: Annotated[
        bool, typer.Option("--save", help="Make `retrain` use the best one and its settings.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Plot accuracy against speed, as PNG, SVG or PDF."),
    ] = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Train several architectures on one split and rank them. No model is stored."""
    names = [name for value in architectures or [] for name in value.replace(",", " ").split()]
    printer = _ComparisonPrinter()
    try:
        with open_client() as client:
            comparison = client.compare(
                path,
                architectures=names,
                hyperparameters=_parse_assignments(assignments or []),
                max_rows=rows,
                from_starter=from_starter,
                tuning_minutes=minutes if tune else None,
                save=save,
                plot=plot,
                on_update=printer.print_update,
                **reading.model_dump(),
            )
    finally:
        # Also after Ctrl-C, since the finished architectures may have taken an hour.
        printer.print_ranking(as_json)
    if comparison.saved_path:
        print_warning(
            f"Saved {comparison.scores[0].architecture} in {comparison.saved_path}. "
            "`nightscore retrain --force` trains it now."
        )
    if failed_names := [failure.architecture for failure in comparison.failures]:
        count = format_count(len(failed_names), "architecture")
        raise NightscoreError(f"{count} failed: {format_cell(failed_names)}.")


class _ComparisonPrinter:
    """Prints each result to stderr as it arrives, and the ranking to stdout at the end."""

    def __init__(self) -> None:
        self._latest: Comparison | None = None

    def print_update(self, comparison: Comparison) -> None:
        previous, self._latest = self._latest, comparison
        if previous is None:
            print_warning(
                f"Training on {comparison.train_row_count:,} reviews, validating on "
                f"{comparison.validation_row_count:,} and testing on {comparison.test_row_count:,}."
            )
            return
        for result in comparison.results:
            if result not in previous.results:
                outcome = result.error or _format_percent(result.accuracy)
                print_warning(f"{result.architecture}: {outcome}")

    def print_ranking(self, as_json: bool) -> None:
        if self._latest is None:
            return
        if as_json:
            print_line(to_json(self._latest.results))
        elif scores := self._latest.scores:
            print_table(_COLUMNS, map(_format_row, scores))
            for score in scores:
                _print_details(score)


def _parse_assignments(assignments: list[str]) -> dict[str, str]:
    for assignment in assignments:
        if "=" not in assignment:
            raise InputError(f"--set takes NAME=VALUE, like epochs=3, but received {assignment!r}.")
    return dict(assignment.split("=", 1) for assignment in assignments)


def _print_details(score: ArchitectureScore) -> None:
    name = score.architecture
    if score.tuning and score.tuning.trials:
        trials = format_count(score.tuning.trials, "trial")
        print_line(f"\n{name}, best of {trials}: {format_cell(score.settings)}")
    elif score.tuning:
        print_line(f"\n{name} was not tuned: one trial exceeds its part of --minutes.")
    if words := score.informative_words:
        print_line(f"\n{name}, most positive: {format_cell(words['positive'])}")
        print_line(f"{name}, most negative: {format_cell(words['negative'])}")


def _format_row(score: ArchitectureScore) -> list[str]:
    low, high = score.accuracy_interval
    return [
        score.architecture,
        _format_percent(score.accuracy),
        f"{100 * low:.1f}–{high:.1%}",
        _format_percent(score.precision),
        _format_percent(score.recall),
        f"{score.train_seconds:,.1f}",
        f"{score.reviews_per_second:,.0f}",
        f"{score.size_bytes / 1e6:.2f}",
    ]


def _format_percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"
