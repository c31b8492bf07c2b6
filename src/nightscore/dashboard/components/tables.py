"""Converts API results to DataFrames and tables."""

from collections.abc import Sequence
from html import escape

import pandas as pd
import streamlit as st

from nightscore.formatting import format_value, truncate_text
from nightscore.results.base import Result

_MAX_UNWRAPPED_LENGTH, _MAX_CELL_LENGTH = 22, 2000


def to_dataframe(results: Sequence[Result], columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Return one row for each result, with `columns` or else all of its fields."""
    return pd.DataFrame([result.model_dump() for result in results], columns=columns)


def render_table(results: Sequence[Result], columns: Sequence[str] | None = None) -> None:
    """Render one row for each result, with those of `columns`, or of its fields, that have values.

    The table is HTML, because `st.dataframe` truncates long cells.
    """
    rows = [result.model_dump() for result in results]
    names = [
        name
        for name in columns or (rows[0] if rows else ())
        if any(row[name] is not None for row in rows)
    ]
    header = "".join(f"<th>{name.replace('_', ' ').capitalize()}</th>" for name in names)
    body = "".join(f"<tr>{''.join(_format_cell(row[name]) for name in names)}</tr>" for row in rows)
    st.html(f'<div class="ns-table"><table><tr>{header}</tr>{body}</table></div>')


def _format_cell(value: object) -> str:
    text = truncate_text(format_value(value), _MAX_CELL_LENGTH)
    length_class = "ns-long" if len(text) > _MAX_UNWRAPPED_LENGTH else "ns-short"
    return f'<td class="{length_class}" dir="auto">{escape(text)}</td>'
