"""Keeps every filter in the URL's query string, so that a reload or a link shows the same page."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import streamlit as st

from nightscore.results.browsing import ReviewFilter

CURSOR_PARAMETER = "after"
# These follow the user from page to page.
_SHARED_PARAMETERS = (
    *("source", "product", "period", "since", "until", "unit", "dip_since", "dip_until"),
)
_MIN_DAY, _MAX_DAY = date(1900, 1, 1), date(2999, 12, 31)


def get_parameter(name: str, options: Collection[str] | None = None) -> str | None:
    """Return a parameter of the URL, or None if it is missing, empty or not among `options`."""
    value = st.query_params.get(name, "").replace("\0", "")
    return value if value and (options is None or value in options) else None


def get_shared_parameters() -> dict[str, str]:
    """Return the parameters that a link to another page keeps."""
    return {name: value for name in _SHARED_PARAMETERS if (value := get_parameter(name))}


def set_parameters(values: Mapping[str, object]) -> None:
    """Update the URL, and return to the first page of any list. None deletes a parameter."""
    parameters = {**st.query_params.to_dict(), CURSOR_PARAMETER: None, **values}
    st.query_params.from_dict(
        {name: str(value) for name, value in parameters.items() if value not in (None, "")}
    )


def bind_parameter(name: str, value: object, *cleared_names: str) -> dict[str, Any]:
    """Return the arguments that make a widget show `value` and write changes to the URL.

    Args:
        name: The parameter that the widget sets.
        value: The widget's current value, parsed from the URL.
        cleared_names: The parameters that a change deletes.
    """
    key = f"parameter_{name}"
    st.session_state[key] = value
    return {
        "key": key,
        "on_change": lambda: set_parameters(
            dict.fromkeys(cleared_names) | {name: st.session_state[key]}
        ),
    }


def get_period(default: ReviewFilter, prefix: str = "") -> ReviewFilter | None:
    """Return `default` with the URL's `since` and `until`, or None unless both are valid."""
    with suppress(ValueError):
        first_day, last_day = sorted(
            date.fromisoformat(get_parameter(prefix + name) or "") for name in ("since", "until")
        )
        if first_day >= _MIN_DAY and last_day <= _MAX_DAY:
            return default.replace_period(first_day, last_day)
    return None


def render_date_input(label: str, period: ReviewFilter, prefix: str = "") -> None:
    """Render a date range input that shows `period`, and sets `since` and `until`."""
    key = f"parameter_{prefix}dates"

    def save_dates() -> None:
        if len(days := st.session_state[key]) == 2:
            set_parameters({f"{prefix}since": days[0], f"{prefix}until": days[1]})

    # While the user selects a range, the value has only its first date.
    if len(st.session_state.get(key, ())) != 1:
        st.session_state[key] = (period.first_day, period.last_day)
    max_day = max(_MAX_DAY, period.last_day)
    st.date_input(label, [], _MIN_DAY, max_day, key, on_change=save_dates, required=True, width=280)
