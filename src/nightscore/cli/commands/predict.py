"""The `predict` command."""

import sys
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightscore.cli.options import Json, ModelVersion, open_client
from nightscore.cli.output import (
    print_line,
    print_result,
    print_warning,
    to_json,
)
from nightscore.errors import InputError
from nightscore.formatting import format_count, truncate_text

if TYPE_CHECKING:
    from nightscore.results.scoring import Prediction

app = typer.Typer()

_STDIN_BATCH_SIZE = 8000
_TOPIC_DIRECTIONS = {"positive": "praise", "negative": "complaint"}


def _file_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Scoring a file")


@app.command()
def predict(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="By default, each line of standard input."),
    ] = None,
    model: ModelVersion = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each passage's contribution to the score.")
    ] = False,
    as_json: Json = False,
    file: Annotated[str | None, _file_option("PATH", "Score each row of this file.")] = None,
    out: Annotated[
        Path | None, _file_option("PATH", "The .csv, .parquet, .jsonl or .xlsx file to write.")
    ] = None,
    text: Annotated[
        list[str] | None, _file_option("COLUMN", "The review's text. Repeat to join columns.")
    ] = None,
    title: Annotated[str | None, _file_option("COLUMN", "The title, or `none`.")] = None,
    product: Annotated[str | None, _file_option("COLUMN", "The product, or `none`.")] = None,
    encoding: Annotated[str | None, _file_option("NAME", "An encoding, like cp1251.")] = None,
    delimiter: Annotated[str | None, _file_option("CHAR", "The column separator.")] = None,
) -> None:
    """Score texts, or the rows of a file, without storing them."""
    read_options: dict[str, Any] = {
        "text": text,
        "title": title,
        "product": product,
        "encoding": encoding,
        "delimiter": delimiter,
    }
    if file is None:
        for name, value in {"out": out, **read_options}.items():
            if value is not None:
                raise InputError(f"--{name} requires --file. To score a text, pass it as TEXT.")
        _print_predictions(texts, model, explain, as_json)
        return
    if out is None:
        raise InputError("--file requires --out, the path of the file to write.")
    if texts or explain:
        raise InputError(f"--file cannot be combined with {'TEXT' if texts else '--explain'}.")
    with open_client() as client:
        result = client.predict_file(file, out, model_version=model, **read_options)
    for note in result.notes:
        print_warning(note)
    summary = (
        f"Wrote {format_count(result.rows, 'row')} to {result.path}, "
        f"with the new columns {', '.join(result.added_columns)}."
    )
    print_result(result, as_json, summary)


def _print_predictions(
    texts: list[str] | None, model_version: int | None, explain: bool, as_json: bool
) -> None:
    with open_client() as client:
        for batch in [texts] if texts else _read_stdin_batches():
            predictions = client.predict_records(
                batch, model_version=model_version, explain=explain
            )
            for text, prediction in zip(batch, predictions, strict=True):
                print_line(to_json(prediction) if as_json else _format_prediction(text, prediction))
            sys.stdout.flush()


def _read_stdin_batches() -> Iterator[list[str]]:
    batch_size = 1 if sys.stdin.isatty() else _STDIN_BATCH_SIZE
    try:
        for lines in batched(sys.stdin.buffer, batch_size, strict=False):
            yield [line.decode("utf-8-sig").rstrip("\r\n") for line in lines]
    except UnicodeDecodeError:
        raise InputError(
            "Standard input is not valid UTF-8. Convert it, or pass --file and --encoding."
        ) from None


def _format_prediction(text: str, prediction: Prediction) -> str:
    if prediction.sentiment is None:
        return f"{prediction.status:<15}  {truncate_text(text)}"
    suffix = "  (uncertain)" if prediction.uncertain else ""
    stars = prediction.stars and format_count(prediction.stars, "star")
    topics = [
        f"{topic.topic} ({_TOPIC_DIRECTIONS[topic.sentiment]})" for topic in prediction.topics or []
    ]
    details = [f"{prediction.tone} tone", stars, prediction.language, *topics]
    suffix += f"  [{', '.join(detail for detail in details if detail)}]"
    lines = [f"{prediction.sentiment}  {prediction.probability:.3f}  {truncate_text(text)}{suffix}"]
    lines += [
        f"{passage.push:+15.2f}  {truncate_text(passage.text, 200)}"
        for passage in prediction.passages or []
    ]
    return "\n".join(lines)
