"""The `ingest` and `loads` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, Limit, Overwrite, Source, open_client
from nightscore.cli.output import (
    print_key_values,
    print_line,
    print_result,
    print_rows,
    print_table,
    to_json,
)
from nightscore.cli.reading_flags import with_reading_flags
from nightscore.cli.run_output import print_partial_result, print_run
from nightscore.formatting import truncate_text

if TYPE_CHECKING:
    from nightscore.results.ingest import Preview
    from nightscore.sources.options import ReadOptions

app = typer.Typer()


@app.command()
@with_reading_flags
def ingest(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, directories, globs or URLs.")
    ],
    source: Source = "default",
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the files would be read; store nothing.")
    ] = False,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Load files without scoring them."""
    flags = reading.model_dump()
    with open_client() as client, print_partial_result(as_json):
        if not dry_run:
            print_run(client.ingest(paths, source=source, overwrite=overwrite, **flags), as_json)
            return
        for preview in client.preview_ingest(paths, source=source, **flags):
            if as_json:
                print_line(to_json(preview))
            else:
                _print_preview(preview)


@app.command("loads")
def list_loads(limit: Limit = 20, as_json: Json = False) -> None:
    """List the latest loads, with the ids that `undo` takes."""
    with open_client() as client:
        loads = client.list_loads(limit=limit)
    if as_json or not loads:
        print_result(loads, as_json, "Nothing has been loaded.")
    else:
        print_rows([load.model_dump(exclude={"notes", "validation"}) for load in loads])


def _print_preview(preview: Preview) -> None:
    summary = preview.model_dump(exclude={"rows", "notes"}) | {
        "delimiter": preview.delimiter and repr(preview.delimiter),
        "unused_columns": preview.unused_columns or None,
    }
    print_key_values({"name": preview.name} | summary)
    for note in preview.notes:
        print_line(note)
    # One column for each review, because a review has too many fields for a terminal's width.
    if rows := [dict(row) | {"text": truncate_text(row.text, 80) or None} for row in preview.rows]:
        names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        header, *fields = ([name, *(row[name] for row in rows)] for name in names)
        print_line()
        print_table(list(map(str, header)), fields)
