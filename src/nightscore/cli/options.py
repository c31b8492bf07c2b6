"""The options that several commands share, and the client that every command calls."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nightscore.api.client import Client

# Plain assignments, because Typer does not resolve `type` aliases.
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Source = Annotated[str, typer.Option(metavar="NAME", help="Where the reviews come from.")]
OnlySource = Annotated[str | None, typer.Option(metavar="NAME", help="Only this source.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Treat a known id as an edit, whatever else differs.")
]
ModelVersion = Annotated[
    int | None, typer.Option("--model", metavar="VERSION", help="By default, the live model.")
]
Limit = Annotated[int, typer.Option(min=1, help="The maximum number of rows.")]


def open_client() -> Client:
    """Return a client with the settings of this process, to use as a context manager."""
    from nightscore.api.client import Client

    if not sys.stderr.isatty():
        return Client()
    from nightscore.cli.progress_bars import ProgressBars

    return Client(progress=ProgressBars())
