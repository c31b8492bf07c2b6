"""The `nightscore` command. Each command imports what it needs, so that --help is instant."""

import sys
from typing import Annotated

import typer

from nightscore import __version__
from nightscore.cli.commands import (
    alerts,
    compare,
    data_access,
    ingest,
    labels,
    maintenance,
    models,
    predict,
    rejects,
    report,
    run,
    serve,
    sources,
    status,
    training,
)
from nightscore.cli.output import print_warning
from nightscore.errors import NightscoreError
from nightscore.gc_tuning import configure_gc

app = typer.Typer(
    help="Score customer reviews every night, into Postgres.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (
    run,
    ingest,
    report,
    status,
    predict,
    serve,
    data_access,
    training,
    compare,
    maintenance,
):
    app.add_typer(group.app)
for group in (alerts, models, labels, rejects, sources):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2], no_args_is_help=True)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    configure_gc()
    try:
        app()
    except NightscoreError as error:
        print_warning(f"Error: {error}")
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
