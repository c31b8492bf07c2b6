"""A report's work follows its period, and not the stored history or the number of corrections."""

from helpers.scored_reviews import build_reviews, build_usual_reviews, insert_reviews
from helpers.support import execute_sql
from nightscore.tasks.report.build import build_report

HISTORY_ROW_COUNT = 20_000
ROWS_READ = """
SELECT max(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
WHERE relname IN ('reviews', 'scores', 'review_topics')
"""


def test_report_does_not_read_older_reviews(database):
    insert_reviews(database, build_reviews(HISTORY_ROW_COUNT, range(100, 200), "price"))
    regression = build_reviews(60, range(7), "stability", app_version="2")
    insert_reviews(database, build_usual_reviews(scale=3, app_version="1") + regression)
    execute_sql(database, "ANALYZE")
    with database.transaction() as transaction:
        # The counters may still include this connection's earlier transactions.
        initial_count = transaction.connection.exec_driver_sql(ROWS_READ).scalar()
        [product] = build_report(transaction).products
        row_count = transaction.connection.exec_driver_sql(ROWS_READ).scalar() - initial_count
    assert product.rises[0].topic == "stability"
    assert 0 < row_count < HISTORY_ROW_COUNT / 2


def test_planner_expects_many_current_corrections(database):
    """With an estimate of one row, a join compares every review with every correction."""
    insert_reviews(database, build_reviews(2000))
    execute_sql(
        database,
        """INSERT INTO corrections (review_id, text_hash, label, tone)
        SELECT id, text_hash, false, 'negative' FROM reviews LIMIT 1000; ANALYZE""",
    )
    with database.transaction() as transaction:
        query = "EXPLAIN (FORMAT json) TABLE current_corrections"
        [explained] = transaction.connection.exec_driver_sql(query).scalar()
    assert explained["Plan"]["Plan Rows"] >= 250
