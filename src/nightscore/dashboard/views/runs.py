"""The page of recent runs and rejected rows."""

import streamlit as st

from nightscore.dashboard.components.tables import render_table
from nightscore.dashboard.context import get_client

_MAX_ROWS = 100
_RUN_COLUMNS = (
    *("run_id", "kind", "outcome", "started_at", "seconds", "new", "rejected", "scored"),
    *("device", "message"),
)


def render_runs() -> None:
    """Render the newest runs, the reject counts and the newest rejects."""
    client = get_client()
    if runs := client.list_runs(limit=_MAX_ROWS):
        render_table(runs, _RUN_COLUMNS)
    else:
        st.info("There are no runs yet.")
    st.subheader("Rejects", anchor=False)
    if not (reject_counts := client.count_rejects()):
        st.caption("There are no rejected rows.")
        return
    render_table(reject_counts)
    st.caption("The latest rows. `nightscore rejects export` writes them to a file for correction.")
    render_table(client.list_rejects(limit=_MAX_ROWS))
