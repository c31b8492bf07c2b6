"""The `models` commands, which manage the model registry."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, open_client
from nightscore.cli.output import (
    print_key_values,
    print_line,
    print_result,
    print_rows,
    to_json,
)
from nightscore.formatting import truncate_text

if TYPE_CHECKING:
    from nightscore.results.registry import ModelVersion

app = typer.Typer(help="List, show, promote, roll back, export and import models.")

Version = Annotated[int | None, typer.Argument(help="By default, the live model.")]
_RESCORING_NOTE = "The next run rescores the reviews; `nightscore score` does it now."
_MAX_PRINTED_ERRORS = 10


@app.command("list")
def list_models(as_json: Json = False) -> None:
    """List every version."""
    with open_client() as client:
        models = client.list_models()
    if as_json:
        print_line(to_json(models))
    else:
        print_rows(models)


@app.command("show")
def show_model(version: Version = None, as_json: Json = False) -> None:
    """Show a version's settings, metrics, worst errors and verdict."""
    with open_client() as client:
        model = client.get_model(version)
    if as_json:
        print_line(to_json(model))
    else:
        _print_model(model)


@app.command("promote")
def promote_model(version: int, as_json: Json = False) -> None:
    """Make a version live, regardless of the gate's verdict."""
    with open_client() as client:
        client.promote_model(version)
    print_result({"model_version": version}, as_json, f"Model {version} is live. {_RESCORING_NOTE}")


@app.command("rollback")
def roll_back_model(as_json: Json = False) -> None:
    """Make the previously live model live again."""
    with open_client() as client:
        version = client.roll_back_model()
    summary = f"Model {version} is live again. {_RESCORING_NOTE}"
    print_result({"model_version": version}, as_json, summary)


@app.command("export")
def export_model(path: Path, version: Version = None, as_json: Json = False) -> None:
    """Write a version to a file."""
    with open_client() as client:
        version = client.export_model(path, version)
    summary = f"Wrote model {version} to {path}."
    print_result({"model_version": version, "path": path}, as_json, summary)


@app.command("import")
def import_model(path: Path, as_json: Json = False) -> None:
    """Register an exported model. It goes live only through `promote`."""
    with open_client() as client:
        version = client.import_model(path)
    summary = f"Imported model {version}. `nightscore models promote {version}` makes it live."
    print_result({"model_version": version}, as_json, summary)


def _print_model(model: ModelVersion) -> None:
    record = model.model_dump()
    metrics = record["metrics"]
    print_key_values(
        model.get_summary().model_dump()
        | {name: record[name] or None for name in ("parent_version", "label_counts", "settings")}
        | {name: value for name, value in metrics.items() if not isinstance(value, list)}
        | {"verdict": model.verdict.reason if model.verdict else None}
    )
    errors = metrics.get("worst_errors", [])[:_MAX_PRINTED_ERRORS]
    tables = {
        "Learning curve": model.learning_curve,
        "By source": metrics.get("by_source"),
        "Worst errors": [error | {"text": truncate_text(error["text"])} for error in errors],
        "Deployments": model.deployments,
    }
    for heading, rows in tables.items():
        if rows:
            print_line(f"\n{heading}")
            print_rows(rows)
