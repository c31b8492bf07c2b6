from datetime import date

import pytest

from helpers.support import execute_sql, ingest_file, write_csv
from nightscore.results.browsing import ReviewFilter, ReviewQuery
from nightscore.sentiment import Sentiment
from nightscore.tasks.registry import get_live_version


@pytest.fixture
def load_reviews(database, tmp_path):
    """A function that stores `(product, rating from 0 to 100, sentiment)` rows with that score."""

    def load(rows):
        version = get_live_version(database)
        cells = [(index, "2026-03-01", *row) for index, row in enumerate(rows)]
        path = write_csv(tmp_path / "a.csv", "id,date,product,rating,review", cells)
        ingest_file(database, path, scale="0-100")
        execute_sql(
            database,
            f"""INSERT INTO scores (
                    review_id, sentiment, probability, run_id, model_version, words,
                    unknown_share, uncertain
                )
                SELECT review_id, text, (text = 'positive')::int, 0, {version}, 5, 0, false
                FROM review_scores WHERE text IN ('positive', 'negative')""",
        )

    return load


PERIOD = ReviewFilter(first_day=date(2026, 3, 1), last_day=date(2026, 3, 1))


def test_product_ranges_follow_unfolded_changes(client, load_reviews):
    assert client.list_product_ranges() == []
    load_reviews([("Lamp", 0, "negative"), ("", 0, "pending")])
    assert {row.product for row in client.list_product_ranges()} == {"Lamp", None}
    client.undo(client.list_loads()[0].load)
    assert client.list_product_ranges() == []


def test_disagreements_use_star_label_thresholds(client, load_reviews):
    ratings = (0, 35, 38, 50, 62, 65, 100)
    load_reviews([("Lamp", rating, sentiment) for rating in ratings for sentiment in Sentiment])
    period = PERIOD
    for sentiment, expected in ((Sentiment.NEGATIVE, [100, 65]), (Sentiment.POSITIVE, [35, 0])):
        reviews = client.search_reviews(period, ReviewQuery(disagreement=sentiment)).reviews
        assert [review.rating for review in reviews] == expected
        assert {*Sentiment} - {review.label for review in reviews} == {sentiment}


def test_product_with_few_reviews_ranks_first_at_neither_end(client, load_reviews):
    load_reviews(
        [("New", 50, "positive")] * 3
        + [("Popular", 50, "positive")] * 90
        + [("Popular", 50, "negative")] * 10
        + [("Unlucky", 50, "negative")]
        + [("Poor", 50, "negative")] * 30
        + [("Poor", 50, "positive")] * 10
        + [("Unscored", 50, "pending"), ("", 50, "positive")]
    )
    ranking = client.rank_products(PERIOD)
    assert [score.product for score in ranking.best] == ["Popular", "New"]
    assert [score.product for score in ranking.worst] == ["Poor", "Unlucky"]
    histogram = {
        (row.min_words, row.sentiment): row.review_count for row in client.get_length_histogram()
    }
    assert histogram == {(4, "negative"): 41, (4, "positive"): 104}


def test_period_without_reviews_has_empty_results(client, load_reviews):
    load_reviews([("Lamp", 0, "negative")])
    period = PERIOD.get_previous_period()
    trend = client.get_sentiment_trend(period)
    assert (trend.review_count, trend.buckets, trend.positive_fraction) == (0, [], None)
    assert client.find_worst_period(period) is None
    assert client.rank_products(period).best == client.explain_drop(period).phrases == []
    assert client.rank_topics(period, trend) == []
