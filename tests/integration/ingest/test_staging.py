import pytest

from helpers.support import execute_sql, fetch_column, get_nonzero_counts
from nightscore.tasks.ingest import staging

INSERT_ROWS = "INSERT INTO incoming (author, text) VALUES ('ann', 'Fine'), ('bob', 'Poor')"
SELECT_TEXTS = "SELECT text FROM review_scores ORDER BY review_id"


def test_staged_rows_are_moved_including_late_commits(database, run_recurring_jobs):
    with database.transaction() as late_transaction, late_transaction.cursor() as cursor:
        cursor.execute("INSERT INTO incoming (source, external_id, text) VALUES ('app', 'a', 'No')")
        execute_sql(
            database, "INSERT INTO incoming (text, rating) VALUES ('Great!', 5), ('Great!', 3)"
        )
        assert get_nonzero_counts(run_recurring_jobs()) == {"new": 2}
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1}
    execute_sql(
        database,
        "INSERT INTO incoming (source, external_id, text, label) "
        "VALUES ('app', 'a', 'Yes', 'positive')",
    )
    assert get_nonzero_counts(run_recurring_jobs()) == {"updated": 1}
    assert execute_sql(database, "SELECT text, label FROM review_scores ORDER BY review_id") == [
        ("Great!", "positive"),
        ("Great!", None),
        ("Yes", "positive"),
    ]
    assert execute_sql(database, "TABLE incoming") == []


def test_rows_beyond_limit_are_moved_in_further_loads(database, run_recurring_jobs, monkeypatch):
    monkeypatch.setattr(staging, "MAX_ROWS_PER_LOAD", 1)
    execute_sql(database, INSERT_ROWS)
    assert [load.new for load in run_recurring_jobs().loads] == [1, 1]


@pytest.mark.parametrize(
    ("change", "expected_texts", "expected_read_count"),
    [("erase", ["Poor"], 1), ("update", ["Edited", "Poor"], 2), ("load", ["Fine", "Poor"], 0)],
)
def test_rows_changed_after_extraction_are_extracted_again(
    database,
    client,
    run_recurring_jobs,
    after_first_extract,
    change,
    expected_texts,
    expected_read_count,
):
    changes = {
        "erase": lambda: client.erase(authors=["ann"]),
        "update": lambda: execute_sql(
            database, "UPDATE incoming SET text = 'Edited' WHERE author = 'ann'"
        ),
        "load": run_recurring_jobs,
    }
    execute_sql(database, INSERT_ROWS)
    after_first_extract(staging.StagingSource, changes[change])
    assert run_recurring_jobs().read == expected_read_count
    assert fetch_column(database, SELECT_TEXTS) == expected_texts
    assert execute_sql(database, "TABLE incoming") == []
