"""The `undo`, `erase`, `backup` and `restore` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightscore.cli.options import Json, OnlySource, open_client
from nightscore.cli.output import format_cell, print_result
from nightscore.formatting import format_count

if TYPE_CHECKING:
    from nightscore.results.maintenance import EraseResult

app = typer.Typer()


@app.command("undo")
def undo_load(
    load: Annotated[int, typer.Argument(help="A load id from `nightscore loads`.")],
    as_json: Json = False,
) -> None:
    """Revert one load, restoring the reviews that it changed."""
    with open_client() as client:
        result = client.undo(load)
    print_result(
        result,
        as_json,
        f"Undid load {result.load}, {result.name}: {result.removed:,} removed, "
        f"{result.restored:,} restored. Reviews that another load also supplied were kept.",
    )


@app.command("erase")
def erase_reviews(
    id: Annotated[list[str] | None, typer.Option(help="A review's id in its source.")] = None,
    author: Annotated[list[str] | None, typer.Option(help="Every review by this author.")] = None,
    review_id: Annotated[list[int] | None, typer.Option(help="A `review_id`.")] = None,
    reject_id: Annotated[list[int] | None, typer.Option(help="A `reject_id`.")] = None,
    ids_from: Annotated[Path | None, typer.Option(help="A file with one id per line.")] = None,
    authors_from: Annotated[
        Path | None, typer.Option(help="A file with one author per line.")
    ] = None,
    source: OnlySource = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what matches, and delete nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Delete reviews permanently. They will not be loaded again."""
    with open_client() as client:
        result = client.erase(
            ids=id or (),
            authors=author or (),
            review_ids=review_id or (),
            reject_ids=reject_id or (),
            ids_from=ids_from,
            authors_from=authors_from,
            source=source,
            dry_run=dry_run,
        )
    print_result(result, as_json, _format_erasure(result))


@app.command("backup")
def create_backup(
    path: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
    as_json: Json = False,
) -> None:
    """Write the database, models and configuration to one file."""
    with open_client() as client:
        result = client.backup(path)
    lines = [f"Backed up {format_count(result.reviews, 'review')} to {path}."]
    if result.omitted_settings:
        lines.append(f"Secret settings, not included: {format_cell(result.omitted_settings)}")
    print_result(result, as_json, "\n".join(lines))


@app.command("restore")
def restore_backup(
    path: Annotated[Path, typer.Argument(help="A file that `nightscore backup` wrote.")],
    as_json: Json = False,
) -> None:
    """Load a backup into an empty database."""
    with open_client() as client:
        result = client.restore(path)
    lines = [
        f"Restored {format_count(result.reviews, 'review')} from the backup of "
        f"{result.created_at:%Y-%m-%d %H:%M} UTC.",
        *(f"Wrote {file}." for file in result.files),
        *(
            f"Skipped the table {name}, which is not nightscore's."
            for name in result.skipped_tables
        ),
    ]
    print_result(result, as_json, "\n".join(lines))


def _format_erasure(result: EraseResult) -> str:
    lines = [
        f"{'Would erase' if result.dry_run else 'Erased'} "
        f"{format_count(result.erased, 'review')} and {format_count(result.rejects, 'reject')}."
    ]
    details = {
        "Staged rows": result.staged,
        "Names that match nothing": result.unmatched,
        "Models that were trained on them": result.trained_models,
        "Inbox files that still contain them": result.inbox_files,
        "Files that they were loaded from": result.loaded_from,
    }
    lines += [f"{title}: {format_cell(value)}" for title, value in details.items() if value]
    if result.rewrite_pending:
        lines.append(
            "The deleted rows are still in the database's files, which are too large or busy to "
            "rewrite now. The next nightly run finishes the erasure."
        )
    lines += [f"Copies may remain in {location}." for location in result.remaining_copies]
    return "\n".join(lines)
