"""The `rejects` commands."""

from pathlib import Path
from typing import Annotated

import typer

from nightscore.cli.options import Json, Limit, OnlySource, open_client
from nightscore.cli.output import print_result, print_rows
from nightscore.formatting import format_count, truncate_text

app = typer.Typer(help="List and correct rejected rows.")


@app.command("list")
def list_rejects(source: OnlySource = None, limit: Limit = 50, as_json: Json = False) -> None:
    """List the latest rejects, with line and reason."""
    with open_client() as client:
        rejects = client.list_rejects(source=source, limit=limit)
    if as_json or not rejects:
        print_result(rejects, as_json, "There are no rejects.")
    else:
        print_rows([row.model_dump() | {"text": truncate_text(row.text, 60)} for row in rejects])


@app.command("export")
def export_rejects(
    path: Annotated[Path, typer.Argument(help="A .csv, .xlsx, .jsonl or .parquet file to write.")],
    source: OnlySource = None,
    as_json: Json = False,
) -> None:
    """Write the rejects to a file that can be corrected and ingested."""
    with open_client() as client:
        result = client.export_rejects(path, source=source)
    print_result(
        result,
        as_json,
        f"Wrote {format_count(result.rows, 'row')} to {path}. Correct them, filling empty columns "
        "from `raw`, then run `nightscore ingest` on the file.",
    )
