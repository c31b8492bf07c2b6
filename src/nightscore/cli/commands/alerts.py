"""The `alerts` commands."""

import typer

from nightscore.cli.options import Json, open_client
from nightscore.cli.output import print_result
from nightscore.errors import NightscoreError
from nightscore.formatting import format_count

app = typer.Typer(help="Check where alerts are sent.")


@app.command("test")
def send_test_alert(as_json: Json = False) -> None:
    """Send a test message to every alert URL. Fails if one does not accept it."""
    with open_client() as client:
        deliveries = client.send_test_alert()
    lines = [f"{delivery.destination}: {delivery.problem or 'sent'}" for delivery in deliveries]
    print_result(deliveries, as_json, "\n".join(lines))
    if failure_count := sum(delivery.problem is not None for delivery in deliveries):
        raise NightscoreError(
            f"The test message did not reach {format_count(failure_count, 'URL')}."
        )
