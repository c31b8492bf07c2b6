"""Dry runs: reads an input as a load would, and stores nothing."""

import pyarrow as pa

from nightscore.results.ingest import Preview, PreviewRow
from nightscore.sentiment import Sentiment
from nightscore.sources.files.inputs import Input
from nightscore.sources.reader import open_reviews
from nightscore.sql.database import Database
from nightscore.tasks.ingest.layouts import LayoutCache
from nightscore.tasks.ingest.options import LoadOptions
from nightscore.tasks.model_input import get_effective_labels

_PREVIEW_ROW_COUNT = 5


def preview_input(database: Database, file: Input, options: LoadOptions) -> Preview:
    """Return how `file` would be read, with its first rows as they would be stored."""
    layouts = LayoutCache(database, options.source)
    reader = open_reviews(file, options.reading, layout_lookup=layouts.get_layout)
    first_rows: list[PreviewRow] = []
    parsed_count = malformed_count = 0
    for batch in reader.iter_chunks():
        first_rows += _to_preview_rows(batch.rows.slice(0, _PREVIEW_ROW_COUNT - len(first_rows)))
        parsed_count += len(batch.rows)
        malformed_count += len(batch.malformed)
    return Preview(
        name=file.name,
        **reader.get_description().model_dump(),
        read=parsed_count + malformed_count,
        malformed=malformed_count,
        notes=reader.notes,
        rows=first_rows,
    )


def _to_preview_rows(rows: pa.Table) -> list[PreviewRow]:
    labels = get_effective_labels(rows).to_pylist()
    return [
        PreviewRow(**row | {"label": None if label is None else Sentiment.from_bool(label)})
        for row, label in zip(rows.to_pylist(), labels, strict=True)
    ]
