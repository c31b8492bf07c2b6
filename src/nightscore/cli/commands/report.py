"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from nightscore.cli.options import Json, OnlySource, open_client
from nightscore.cli.output import print_line, to_json

app = typer.Typer()


@app.command("report")
def show_report(
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day. By default, a week is shown.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day. By default, the newest.")
    ] = None,
    source: OnlySource = None,
    product: Annotated[str | None, typer.Option(metavar="NAME", help="Only this product.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Also slice by this field or metadata key.")
    ] = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Write a .md, .txt or .html file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show which complaints rose for each product, and where."""
    with open_client() as client:
        report = client.get_report(since=since, until=until, source=source, product=product, by=by)
        if output_path:
            client.write_report(report, output_path)
        if as_json:
            print_line(to_json(report))
        else:
            print_line(f"Wrote {output_path}." if output_path else client.format_report(report))
