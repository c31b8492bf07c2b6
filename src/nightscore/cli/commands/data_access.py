"""The `sql`, `export` and `share` commands."""

import csv
import math
import sys
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nightscore.cli.options import Json, OnlySource, open_client
from nightscore.cli.output import (
    print_key_values,
    print_line,
    print_result,
    print_table,
    print_warning,
    to_json,
)
from nightscore.formatting import format_count
from nightscore.results.review_status import ReviewStatus

if TYPE_CHECKING:
    from nightscore.sql.row_stream import RowStream

app = typer.Typer()

_MAX_TERMINAL_ROWS = 1000
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day, inclusive.")]


@app.command("sql")
def run_query(query: str, as_json: Json = False) -> None:
    """Run a read-only query. Prints CSV when piped."""
    with open_client() as client, client.stream_sql(query) as rows:
        if as_json:
            _print_json_array(rows)
        elif sys.stdout.isatty():
            _print_truncated_table(rows)
        else:
            _print_csv(rows)


@app.command("export")
def export_reviews(
    path: Annotated[Path, typer.Argument(help="A .csv, .parquet, .jsonl or .xlsx file to write.")],
    source: OnlySource = None,
    product: Annotated[str | None, typer.Option(help="Only this product.")] = None,
    sentiment: Literal["positive", "negative"] | None = None,
    status: ReviewStatus | None = None,
    since: Day = None,
    until: Day = None,
    as_json: Json = False,
) -> None:
    """Write reviews and their scores to a file."""
    with open_client() as client:
        result = client.export(
            path,
            source=source,
            product=product,
            sentiment=sentiment,
            status=status,
            since=since.date() if since else None,
            until=until.date() if until else None,
        )
    print_result(result, as_json, f"Wrote {format_count(result.rows, 'review')} to {path}.")


@app.command("share")
def share_database(
    user: Annotated[str, typer.Option(metavar="NAME", help="The role name.")] = "nightscore_reader",
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="The embedded server's port. By default 5433."),
    ] = None,
    new_password: Annotated[
        bool, typer.Option("--new-password", help="Replace the login's password.")
    ] = False,
    stop: Annotated[
        bool, typer.Option("--stop", help="Disable the login, and close the embedded port.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Create a read-only login for a BI tool. Shows how to connect."""
    with open_client() as client:
        if stop:
            client.stop_sharing(user=user)
            print_result({"user": user, "shared": False}, as_json, f"Disabled the login {user}.")
            return
        login = client.share(user=user, port=port, new_password=new_password)
    if as_json:
        print_line(to_json(login))
        return
    print_key_values(login.model_dump(exclude={"can_create"}))
    print_line(
        "\nThe password is not shown again."
        if login.password
        else "\nThe password is unchanged. Pass --new-password to replace it."
    )
    if login.can_create:
        print_line(
            "The login cannot change any table, but this database lets every role create "
            f"{' and '.join(login.can_create)}. An administrator can revoke that from PUBLIC."
        )
    if client.settings.database_url is None:
        print_line("Postgres keeps running between commands, until `nightscore share --stop`.")


def _print_truncated_table(rows: RowStream) -> None:
    first_rows = list(islice(rows, _MAX_TERMINAL_ROWS + 1))
    print_table(rows.column_names, first_rows[:_MAX_TERMINAL_ROWS])
    if len(first_rows) > _MAX_TERMINAL_ROWS:
        print_warning(f"Showing the first {_MAX_TERMINAL_ROWS:,} rows. Pipe the output to get all.")


def _print_json_array(rows: RowStream) -> None:
    keys = _make_names_unique(rows.column_names)
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        record = dict(zip(keys, map(_replace_non_finite_numbers, row), strict=True))
        sys.stdout.write((",\n" if index else "") + to_json(record))
    print("]")


def _make_names_unique(names: list[str]) -> list[str]:
    """Append _2, _3 and so on to each repeated name, avoiding the names of other columns."""
    unique_names: list[str] = []
    for name in names:
        if name in unique_names:
            candidates = (f"{name}_{number}" for number in count(2))
            name = next(key for key in candidates if key not in names + unique_names)
        unique_names.append(name)
    return unique_names


def _replace_non_finite_numbers(value: Any) -> Any:
    """Replace NaN and infinity, which JSON cannot represent, with None."""
    if isinstance(value, list):
        return list(map(_replace_non_finite_numbers, value))
    return None if isinstance(value, float | Decimal) and not math.isfinite(value) else value


def _print_csv(rows: RowStream) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(rows.column_names)
    for batch in rows.batches:
        writer.writerows(zip(*map(_format_csv_column, zip(*batch, strict=True)), strict=True))


def _format_csv_column(values: tuple[Any, ...]) -> Iterable[Any]:
    if all(value is None or isinstance(value, str) for value in values):
        import pyarrow as pa

        from nightscore.sources.formats.formula_escaping import escape_formula

        return list(escape_formula(pa.array(values, pa.string())).to_pylist())
    return (to_json(value) if isinstance(value, dict | list) else value for value in values)
