"""The `dashboard`, `serve` and `setup` commands."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, open_client
from nightscore.cli.output import print_key_values, print_line, to_json

if TYPE_CHECKING:
    from nightscore.results.base import Result

app = typer.Typer()


@app.command("dashboard")
def run_dashboard(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
) -> None:
    """Serve the dashboard until stopped."""
    from nightscore.dashboard.server import serve_dashboard

    with open_client() as client:
        serve_dashboard(client, host, port, on_start=_print_url)


@app.command()
def serve(as_json: Json = False) -> None:
    """Run the schedules and Prefect's UI until stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_client() as client:
        client.serve(lambda server_info: _print_and_flush(server_info, as_json))


@app.command()
def setup(as_json: Json = False) -> None:
    """Deploy to your own Prefect server. Migrates the database, and creates the work pools."""
    with open_client() as client:
        _print_and_flush(client.setup(), as_json)


def _print_url(url: str, password_path: Path | None, needs_login: bool) -> None:
    print_line(f"The dashboard is at {url}")
    if password_path:
        condition = "It" if needs_login else "Through a proxy, it"
        print_line(
            f"{condition} asks for the generated password in {password_path}. "
            "Set NIGHTSCORE_DASHBOARD_PASSWORD to choose your own."
        )
    sys.stdout.flush()


def _print_and_flush(result: Result, as_json: bool) -> None:
    if as_json:
        print_line(to_json(result))
    else:
        print_key_values(result)
    sys.stdout.flush()
