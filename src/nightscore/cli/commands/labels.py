"""The `labels` commands."""

from pathlib import Path
from typing import Annotated

import typer

from nightscore.cli.options import Json, Limit, open_client
from nightscore.cli.output import print_result
from nightscore.formatting import format_count

app = typer.Typer(help="Correct labels through a spreadsheet.")


@app.command("export")
def export_labels(
    path: Annotated[Path, typer.Argument(help="An .xlsx or .csv file to write.")],
    limit: Limit = 200,
    as_json: Json = False,
) -> None:
    """Write a sheet of disputed and uncertain reviews to label."""
    with open_client() as client:
        result = client.export_labels(path, limit=limit)
    print_result(
        result,
        as_json,
        f"Wrote {format_count(result.rows, 'review')} to {path}. Enter positive, negative, "
        "neutral or mixed in the `label` column, and any topics in `complaints` and `praise`. "
        "Then run `nightscore labels import` on the file.",
    )


@app.command("import")
def import_labels(path: str, as_json: Json = False) -> None:
    """Save the labels of a completed sheet."""
    with open_client() as client:
        result = client.import_labels(path)
    print_result(
        result,
        as_json,
        f"{format_count(result.corrected, 'label')} saved, {result.unchanged:,} unchanged, "
        f"{result.blank:,} blank, {result.outdated:,} skipped because the review was edited or "
        "deleted.",
    )


@app.command("accept")
def accept_labels(load: int, as_json: Json = False) -> None:
    """Train on the labels of a load that were excluded as probably inverted."""
    with open_client() as client:
        client.accept_labels(load)
    print_result({"load": load}, as_json, f"Training will use the labels of load {load}.")
