"""The `retrain` and `evaluate` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, ModelVersion, open_client
from nightscore.cli.output import print_key_values, print_line, print_result, print_rows, to_json
from nightscore.cli.reading_flags import with_reading_flags
from nightscore.cli.run_output import format_scoring_summary

if TYPE_CHECKING:
    from nightscore.sources.options import ReadOptions

app = typer.Typer()


@app.command()
def retrain(
    force: Annotated[
        bool, typer.Option("--force", help="Train even if few labels are new.")
    ] = False,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from random weights, not the live model.")
    ] = False,
    architecture: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, that of the live model.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train if there are enough new labels. The new model goes live only if it is better."""
    with open_client() as client:
        result = client.retrain(force=force, from_scratch=from_scratch, architecture=architecture)
    outcome = result.retraining
    assert outcome is not None
    if outcome.promoted:
        summary = f"Model {outcome.model_version} is live. {outcome.reason}\n"
        summary += format_scoring_summary(result)
    elif outcome.trained:
        summary = f"Trained model {outcome.model_version}; {outcome.live_version} stays live. "
        summary += outcome.reason
    else:
        summary = f"Not trained. {outcome.reason}"
    print_result(result, as_json, summary)


@app.command()
@with_reading_flags
def evaluate(
    path: Annotated[str, typer.Argument(help="A file of labelled or rated reviews.")],
    model: ModelVersion = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Evaluate a model on a labelled file without storing the file."""
    with open_client() as client:
        metrics = client.evaluate(path, model_version=model, **reading.model_dump())
    if as_json:
        print_line(to_json(metrics))
    else:
        print_key_values({name: value for name, value in metrics if isinstance(value, int | float)})
        if len(metrics.by_language) > 1:
            print_rows(metrics.by_language)
