"""The `status` command."""

from typing import TYPE_CHECKING

import typer

from nightscore.cli.options import Json, open_client
from nightscore.cli.output import (
    format_cell,
    print_key_values,
    print_line,
    print_rows,
    to_json,
)
from nightscore.errors import NightscoreError
from nightscore.formatting import format_count

if TYPE_CHECKING:
    from nightscore.results.status import NightSummary

app = typer.Typer()


@app.command("status")
def show_status(as_json: Json = False) -> None:
    """Show counts, recent runs and last night's outcome. Fails if the nightly run is overdue."""
    with open_client() as client:
        status = client.get_status()
    if as_json:
        print_line(to_json(status))
    else:
        print_key_values(status.model_dump(exclude={"runs", "stale", "problem", "last_night"}))
        if status.runs:
            print_line()
            print_rows(status.runs)
        if status.last_night:
            _print_night(status.last_night)
    if status.stale:
        raise NightscoreError(f"{status.problem} The limit is NIGHTSCORE_STALE_AFTER_HOURS.")


def _print_night(night: NightSummary) -> None:
    outcome = night.status
    if night.failed_loads:
        outcome += f", with {format_count(len(night.failed_loads), 'input')} not loaded"
    print_line(f"\nLast nightly run ({night.run_id}, {format_cell(night.started_at)}): {outcome}")
    lines = [f"Error: {night.error}"] if night.error else []
    if rows := night.rows:
        lines.append(
            f"Read {format_count(rows.read, 'row')}: {rows.new:,} new, {rows.updated:,} updated, "
            f"{rows.unchanged:,} unchanged, {rows.rejected:,} rejected."
        )
    if scoring := night.scoring:
        lines.append(
            f"Scored {format_count(scoring.scored, 'review')}; {scoring.failed:,} failed, and "
            f"{scoring.unsupported_language:,} had an unsupported language."
        )
    lines += [f"Not loaded: {load.name}. {load.problem}" for load in night.failed_loads]
    lines += [f"Finding: {finding.message}" for finding in night.findings]
    lines += [f"Warning: {warning}" for warning in night.warnings]
    for line in lines:
        print_line(f"  {' '.join(line.split())}")
