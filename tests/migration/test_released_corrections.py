"""The totals count the corrections of a schema-0005 database after its migration."""

import pytest

from helpers.totals import SENTIMENT_DIFFERENCE


@pytest.mark.parametrize("is_edited_after_correction", [False, True])
def test_stored_corrections_are_counted(released, is_edited_after_correction):
    count_query = "SELECT sum(positive) FROM daily_sentiment"
    [(positive_count,)] = released.execute_sql(count_query)
    [(review_id, is_positive)] = released.execute_sql(
        """INSERT INTO corrections (review_id, text_hash, label, corrected_at)
        SELECT id, text_hash, sentiment = 'negative', 'infinity'
        FROM reviews JOIN scores ON review_id = id WHERE external_id = 'TITLE-ONLY'
        RETURNING review_id, label"""
    )
    if is_edited_after_correction:
        released.execute_sql(f"UPDATE reviews SET title = 'Edited' WHERE id = {review_id}")

    released.run_command("sql", "SELECT 1")

    change = 0 if is_edited_after_correction else 1 if is_positive else -1
    assert released.execute_sql(count_query) == [(positive_count + change,)]
    assert released.execute_sql(SENTIMENT_DIFFERENCE) == []
