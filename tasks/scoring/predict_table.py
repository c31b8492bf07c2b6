"""Appends prediction columns to the rows of an input file, one batch at a time."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from nightscore.models.model import Model
from nightscore.progress import track_progress
from nightscore.sources.table_reader import TextTable
from nightscore.tasks.scoring.review_text import join_review_texts

_COLLISION_PREFIX = "predicted_"


def build_output_schema(model: Model, input_names: Sequence[str]) -> pa.Schema:
    """Return the input's string columns, followed by the prediction columns.

    A prediction column gets a prefix if the input has its name, in any letter case.
    """
    fields = [pa.field(name, pa.string()) for name in input_names]
    used_names = {name.casefold() for name in input_names}
    for field in model.predict([]).to_table().schema:
        name = field.name
        while name in used_names:
            name = _COLLISION_PREFIX + name
        fields.append(field.with_name(name))
    return pa.schema(fields)


def append_predictions(model: Model, table: TextTable, schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield each batch of `table` with its predictions, in the `build_output_schema` layout."""
    with track_progress("Predicting", table.row_count) as advance:
        for batch in table.iter_batches():
            predictions = model.predict(*join_review_texts(table.select_reviews(batch))).to_table()
            yield pa.table([*batch.columns, *predictions.columns], schema=schema)
            advance(len(batch))
