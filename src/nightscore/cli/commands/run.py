"""The `run` and `score` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, Overwrite, Source, open_client
from nightscore.cli.output import (
    print_line,
    print_rows,
)
from nightscore.cli.reading_flags import with_reading_flags
from nightscore.cli.run_output import print_partial_result, print_run
from nightscore.formatting import truncate_text

if TYPE_CHECKING:
    from nightscore.sources.options import ReadOptions

app = typer.Typer()

_NEXT_STEPS = """
Next:
  nightscore report
  nightscore dashboard
  nightscore sql "select * from daily_sentiment order by day desc limit 10"
  nightscore predict "Not bad at all"
  nightscore run YOUR_FILE --source NAME     or drop files into {inbox}"""


@app.command()
@with_reading_flags
def run(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Files, directories, globs or URLs."),
    ] = None,
    source: Source = "default",
    overwrite: Overwrite = False,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Load the paths, the inbox and the saved sources, then score."""
    with open_client() as client, print_partial_result(as_json):
        result = client.run(paths or [], source=source, overwrite=overwrite, **reading.model_dump())
        print_run(result, as_json)
        if not as_json and (examples := client.list_scored_examples(result.run_id)):
            print_line()
            print_rows([row.model_dump() | {"text": truncate_text(row.text)} for row in examples])
            print_line(_NEXT_STEPS.format(inbox=client.settings.inbox))


@app.command()
def score(
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Also retry the reviews that failed to score.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Score the reviews that are pending."""
    with open_client() as client:
        print_run(client.score(retry_failed=retry_failed), as_json)
