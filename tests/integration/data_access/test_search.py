from datetime import timedelta

import pytest

from helpers.scored_reviews import LAST_DAY, build_reviews, insert_reviews
from helpers.support import fetch_column
from nightscore.results.browsing import ReviewFilter, ReviewQuery
from nightscore.tasks.data_access import search

PERIOD = ReviewFilter(first_day=LAST_DAY - timedelta(9), last_day=LAST_DAY, includes_undated=True)


@pytest.mark.parametrize("timeout_seconds", [None, 0])
def test_pages_hold_each_match_once_in_order(client, monkeypatch, timeout_seconds):
    monkeypatch.setattr(search, "_FIRST_WINDOW_SIZE", 3)
    monkeypatch.setattr(search, "_MAX_WINDOW_SIZE", 6)
    reviews = [
        *build_reviews(30, [0, 0, 0, 4, 7], "price"),
        *build_reviews(8, range(12), "price", source="app"),
        *build_reviews(30, range(12)),
        *build_reviews(9, complaint="price", day=None),
    ]
    insert_reviews(client.database, reviews[::2] + reviews[1::2])
    period, cursor, review_ids = PERIOD.model_copy(update={"source": "shop"}), None, []
    while True:
        page = client.search_reviews(
            period,
            ReviewQuery(topic="price"),
            cursor=cursor,
            limit=4,
            timeout_seconds=timeout_seconds,
        )
        review_ids += [review.review_id for review in page.reviews]
        if not (cursor := page.next_cursor):
            break
    assert len(review_ids) == 39
    assert review_ids == fetch_column(
        client.database,
        """SELECT id FROM reviews JOIN review_topics ON review_id = id WHERE source = 'shop'
        ORDER BY day DESC NULLS LAST, id DESC""",
    )


def test_each_condition_selects_its_reviews(client):
    insert_reviews(
        client.database,
        [
            *build_reviews(1, praise="price", text="ВХОД 100% fine (a+b)", country="DE"),
            *build_reviews(1, complaint="price", text="无法登录, log  in fails", language="zh"),
            *build_reviews(1, complaint="ads", text="In the log", app_version="4.2"),
            *build_reviews(1, sentiment=None, text="Can\u2019t [x]\\", metadata={"plan": "pro"}),
        ],
    )
    review_ids = fetch_column(client.database, "SELECT id FROM reviews ORDER BY id")
    client.correct_label(review_ids[2], "positive", complaints=[], praise=["support"])
    for conditions, expected_indices in (
        ({"text": "вход"}, [0]),
        ({"text": "0% (A+B)"}, [0]),
        ({"text": "_"}, []),
        ({"text": "登录"}, [1]),
        ({"text": "log in"}, [2, 1]),
        ({"text": '"LOG in"'}, [1]),
        ({"text": "can't [x]\\"}, [3]),
        ({"sentiment": "positive"}, [2, 0]),
        ({"tone": "negative"}, [1]),
        ({"topic": "price"}, [1, 0]),
        ({"topic": "ads"}, []),
        ({"topic_sentiment": "positive"}, [2, 0]),
        ({"country": "DE"}, [0]),
        ({"language": "zh"}, [1]),
        ({"app_version": "4.2"}, [2]),
        ({"metadata": "plan=pro"}, [3]),
        ({"status": "corrected"}, [2]),
        ({"status": "not_scored"}, [3]),
    ):
        reviews = client.search_reviews(PERIOD, ReviewQuery(**conditions)).reviews
        indices = [review_ids.index(review.review_id) for review in reviews]
        assert indices == expected_indices, conditions
    assert client.list_field_values(PERIOD).language == ["en", "zh"]


def test_topics_are_ranked_and_compared_with_the_previous_period(client):
    insert_reviews(
        client.database,
        [
            *build_reviews(6, [0, 9], "price"),
            *build_reviews(4, 0, praise="price"),
            *build_reviews(1, 10, "price"),
            *build_reviews(4, 19, "ads"),
        ],
    )
    topics = client.rank_topics(PERIOD, client.get_sentiment_trend(PERIOD, "day"))
    assert [tuple(dict(topic).values()) for topic in topics] == [
        ("price", "negative", 6, 0.6, 0.2, [3, 3]),
        ("price", "positive", 4, 0.4, 0, [0, 4]),
    ]
