"""The `sources` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, Overwrite, open_client
from nightscore.cli.output import print_line, print_result, print_rows
from nightscore.cli.reading_flags import with_reading_flags

if TYPE_CHECKING:
    from nightscore.sources.options import ReadOptions

app = typer.Typer(help="Save paths, queries or stores that every run reads.")


@app.command("add")
@with_reading_flags
def add_source(
    name: str,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Directories, globs or URLs.")
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="SQL", help="A query on another database, not paths.")
    ] = None,
    url_variable: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The environment variable with the URL of that database, or of a file.",
        ),
    ] = None,
    cursor_column: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A timestamp or integer that increases with each row."),
    ] = None,
    app_store: Annotated[
        str | None, typer.Option(metavar="ID", help="Any app, from the App Store's public feed.")
    ] = None,
    app_store_connect: Annotated[
        str | None, typer.Option(metavar="ID", help="Your own app, from App Store Connect.")
    ] = None,
    google_play: Annotated[
        str | None, typer.Option(metavar="PACKAGE", help="Your own app, from Google Play.")
    ] = None,
    steam: Annotated[str | None, typer.Option(metavar="ID", help="Any app on Steam.")] = None,
    countries: Annotated[
        str | None,
        typer.Option(metavar="CODES", help="The feed's countries, such as us,fr. Default: us."),
    ] = None,
    key_variable: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The environment variable with the store's key, or its path."
        ),
    ] = None,
    key_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The id of the App Store Connect key.")
    ] = None,
    issuer_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The issuer id of an App Store Connect team key."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Replaces the store's address.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Save a source, replacing any of the same name."""
    with open_client() as client:
        client.add_source(
            name,
            paths or [],
            query=query,
            url_variable=url_variable,
            cursor_column=cursor_column,
            app_store=app_store,
            app_store_connect=app_store_connect,
            google_play=google_play,
            steam=steam,
            countries=countries,
            key_variable=key_variable,
            key_id=key_id,
            issuer_id=issuer_id,
            base_url=base_url,
            overwrite=overwrite,
            **reading.model_dump(),
        )
    print_line(f"Every `nightscore run` now reads {name}.")


@app.command("list")
def list_sources(as_json: Json = False) -> None:
    """List the saved sources."""
    with open_client() as client:
        sources = client.list_sources()
    if as_json or not sources:
        print_result(sources, as_json, "No source is saved.")
    else:
        rows = [source.model_dump() for source in sources]
        print_rows(rows, [column for column in rows[0] if any(row[column] for row in rows)])


@app.command("remove")
def remove_source(name: str) -> None:
    """Stop reading a source. Its reviews are kept."""
    with open_client() as client:
        client.remove_source(name)
    print_line(f"{name} is no longer read.")
