"""Predictions for texts that are not stored, with the values that scoring would store."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa

from nightscore.errors import InputError
from nightscore.models.backend.device import select_device
from nightscore.models.loading import load_model, load_starter
from nightscore.models.model import Model
from nightscore.results.scoring import PassageContribution, Prediction
from nightscore.settings import Settings
from nightscore.sources.schema import sanitize_text

if TYPE_CHECKING:
    import pandas as pd


def load_cached_model(content: bytes | None, settings: Settings) -> Model:
    """Load an archive, or the starter for None, unless a recent call has loaded it."""
    device = select_device(settings.device)
    model = load_starter() if content is None else _load_archive(content, device)
    return replace(model, scoring_mode=settings.scoring_mode)


@lru_cache(maxsize=2)
def _load_archive(content: bytes, device: str) -> Model:
    """`device` is only part of the cache key."""
    return load_model(content)


def predict_frame(model: Model, texts: Iterable[str | None]) -> pd.DataFrame:
    """Return a row of predictions for each text, with the index of `texts` if it is a Series."""
    import pandas as pd

    table = model.predict(_validate_texts(texts)).to_table()
    nullable_types = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    frame = table.drop_columns("topics").to_pandas(types_mapper=nullable_types.get)
    # Arrow would convert each list to a NumPy array.
    frame["topics"] = pd.Series(table["topics"].to_pylist(), dtype=object)
    return frame.set_axis(texts.index) if isinstance(texts, pd.Series) else frame


def predict_texts(
    model: Model, texts: Iterable[str | None], *, explain: bool = False
) -> list[Prediction]:
    """Return a prediction for each text, with its passages if `explain` is true."""
    valid_texts = _validate_texts(texts)
    rows = model.predict(valid_texts).to_table().to_pylist()
    return [
        Prediction(**row, passages=_explain_text(model, text) if explain else None)
        for text, row in zip(valid_texts, rows, strict=True)
    ]


def _validate_texts(texts: Iterable[str | None]) -> list[str]:
    """Return `texts` as ingestion would store them, with "" for each missing value."""
    import pandas as pd

    is_collection = pd.api.types.is_list_like(texts, allow_sets=False)
    if not is_collection or isinstance(texts, dict) or getattr(texts, "ndim", 1) != 1:
        raise InputError(
            f"texts must be a list or a pandas Series, received {type(texts).__name__}. "
            "Pass [text] for one text, or frame[column] for a DataFrame."
        )
    values = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts
    return [_validate_text(value, position) for position, value in enumerate(values)]


def _validate_text(value: object, position: int) -> str:
    if isinstance(value, str):
        return sanitize_text(value)
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    raise InputError(
        f"texts must hold strings or missing values, received {type(value).__name__} at position "
        f"{position}. Convert it, for example with series.astype('string')."
    )


def _explain_text(model: Model, text: str) -> list[PassageContribution]:
    return [
        PassageContribution(text=text[start:end], start=start, end=end, push=contribution)
        for start, end, contribution in model.explain(text)
    ]
