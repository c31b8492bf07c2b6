"""Row counts and undo are exact for any sequence of loads."""

from itertools import count

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers.support import (
    execute_sql,
    fetch_column,
    ingest_file,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.tasks.maintenance.undo import undo_load

row_strategy = st.tuples(
    st.sampled_from(["a", "b", "c", ""]),
    st.sampled_from(["Good", "Poor", "Fair"]),
    st.sampled_from(["2026-03-01", "2026-03-02", "2026-03-03"]),
    st.sampled_from(["1", "5"]),
)
files_strategy = st.lists(
    st.lists(row_strategy, min_size=1, max_size=6).map(tuple), min_size=2, max_size=3, unique=True
)
source_numbers = count()


def fetch_reviews(database, source):
    return execute_sql(
        database,
        "SELECT external_id, text, day, rating, label, status FROM review_scores "
        f"WHERE source = '{source}' ORDER BY 1, 2, 3, 4",
    )


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(files_strategy)
def test_row_counts_match_table_and_undo_restores_previous_state(database, tmp_path, contents):
    def load_rows(rows, source):
        previous_count = len(fetch_reviews(database, source))
        path = write_csv(tmp_path / "a.csv", "review_id,review,date,stars", rows)
        result = ingest_file(database, path, source=source, overwrite=True, id="review_id")
        assert result.read == len(rows)
        assert result.new == len(fetch_reviews(database, source)) - previous_count
        assert result.unchanged >= 0
        return result.loads[0].load

    undone, control = f"s{next(source_numbers)}", f"s{next(source_numbers)}"
    load_ids = [load_rows(rows, undone) for rows in contents]
    for rows in contents[:-1]:
        load_rows(rows, control)
    undo_load(database, load_ids[-1])
    assert fetch_reviews(database, undone) == fetch_reviews(database, control)
    assert fetch_column(database, "SELECT review_id FROM pending ORDER BY 1") == fetch_column(
        database, "SELECT id FROM reviews ORDER BY 1"
    )
    assert_daily_totals_are_exact(database)
