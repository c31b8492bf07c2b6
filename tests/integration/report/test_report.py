import random
from datetime import date, timedelta

import pytest

from helpers.scored_reviews import LAST_DAY, build_reviews, build_usual_reviews, insert_reviews
from helpers.support import execute_sql
from nightscore.errors import InputError

PERIOD, BASELINE = range(7), range(7, 35)


@pytest.fixture
def get_product(database, client):
    """A function that stores lists of reviews, and returns the report of their only product."""

    def get(*review_lists, **arguments):
        insert_reviews(database, [review for reviews in review_lists for review in reviews])
        [product] = client.get_report(**arguments).products
        return product

    return get


def list_rises(product):
    return [(r.topic, r.slice and (r.slice.field, r.slice.value)) for r in product.rises]


def test_small_period_has_too_few_reviews_to_tell(get_product):
    product = get_product(build_usual_reviews(BASELINE), build_reviews(5))
    assert product.summary.endswith("0 of 5 negative, against 20% before: too few to tell.")


def test_omitting_quotes_changes_nothing_else(get_product, client):
    product = get_product(build_usual_reviews())
    assert product.quotes
    expected = product.model_copy(update={"quotes": []})
    assert client.get_report(include_quotes=False).products == [expected]


def test_stable_product_has_no_clear_change(get_product):
    product = get_product(build_usual_reviews())
    assert product.summary == (
        "70 reviews (usually 70). 20% negative, against 20% before: no clear change."
    )
    assert product.rises == []
    assert [(topic.topic, topic.count) for topic in product.complaints] == [("price", 14)]
    assert [(topic.topic, topic.share) for topic in product.praise] == [("design", 0.8)]
    assert [quote.topic for quote in product.quotes] == ["price", "design", "price"]


def test_rise_in_new_version_is_named_and_quoted(get_product):
    product = get_product(
        build_usual_reviews(app_version="4.1", country="US"),
        build_reviews(30, PERIOD, "account", app_version="4.2", country="US"),
        build_reviews(3, PERIOD, "account", app_version="4.1", text="In the old version, as well."),
    )
    assert product.change == "rose"
    assert [rise.description for rise in product.rises] == [
        "Complaints about account rose to 33 of 103 reviews (32%), from 0%. The rise is "
        "concentrated in version 4.2, which had no reviews before: 30 of 30 reviews (100%), "
        "against 4% of the others."
    ]
    assert ["account, number" in quote.passage for quote in product.quotes] == [True] * 3


def test_version_that_replaced_all_others_is_named(get_product):
    product = get_product(
        build_usual_reviews(BASELINE, app_version="4.1"),
        build_usual_reviews(PERIOD, app_version="4.2"),
        build_reviews(16, PERIOD, "account", app_version="4.2"),
        build_reviews(14, PERIOD, "ads", app_version="4.2"),
    )
    assert list_rises(product)[0] == ("account", ("app_version", "4.2"))
    assert product.rises[1].description == (
        "Complaints about ads rose to 14 of 100 reviews (14%), from 0%, also in version 4.2."
    )


def test_rise_in_small_slice_is_found_when_product_total_is_stable(get_product):
    product = get_product(
        build_usual_reviews(scale=10, country="US"),
        build_usual_reviews(range(0, 35, 7), country="DE"),
        build_reviews(22, PERIOD, "price", country="DE"),
    )
    assert product.change == "no_clear_change"
    assert list_rises(product) == [("price", ("country", "DE"))]
    assert product.rises[0].description.startswith("Complaints about price rose in country DE: ")


def test_slice_that_was_always_worse_is_not_a_rise(get_product):
    product = get_product(
        build_usual_reviews(language="en"), build_reviews(175, range(35), "ads", language="de")
    )
    assert (product.change, product.rises) == ("no_clear_change", [])


def test_topic_needs_less_evidence_where_negative_reviews_rose(get_product):
    others = [review for n in range(12) for review in build_reviews(35, range(35), f"topic {n}")]
    history = build_usual_reviews(scale=2) + others + build_reviews(28, BASELINE, "ads")
    assert list_rises(get_product(history, build_reviews(18, PERIOD, "ads"))) == []
    product = get_product(
        build_reviews(130, PERIOD, sentiment="negative"), build_reviews(8, PERIOD, "ads")
    )
    assert (product.change, list_rises(product)) == ("rose", [("ads", None)])


def test_large_product_is_quoted_from_a_sample_of_the_slice(get_product):
    product = get_product(
        build_usual_reviews(scale=10),
        build_reviews(200, PERIOD, "price", language="de", text="Zu teuer."),
    )
    assert list_rises(product) == [("price", ("language", "de"))]
    assert product.quotes[0].passage == "Zu teuer."


def test_uniform_rise_names_no_slice(get_product):
    product = get_product(
        build_usual_reviews(scale=3, country="US", app_version="1"),
        build_usual_reviews(country="DE", app_version="2"),
        build_reviews(45, PERIOD, "delivery", country="US", app_version="1"),
        build_reviews(15, PERIOD, "delivery", country="DE", app_version="2"),
    )
    assert list_rises(product) == [("delivery", None)]


def test_by_tabulates_and_searches_metadata_key(get_product, client):
    product = get_product(
        build_usual_reviews(metadata={"Device": "Pixel"}),
        build_reviews(16, PERIOD, "stability", metadata={"Device": "Galaxy"}),
        build_reviews(1),
        by="Device",
    )
    assert list_rises(product) == [("stability", ("Device", "Galaxy"))]
    assert [tuple(row.model_dump().values()) for row in product.breakdown] == [
        ("Pixel", 70, 0.2, 280, 0.2, "price"),
        ("Galaxy", 16, 1, 0, None, "stability"),
        (None, 1, 0, 0, None, None),
    ]
    # A tone cannot explain a complaint.
    [product] = client.get_report(by="tone").products
    assert list_rises(product) == [("stability", None)]
    assert [row.value for row in product.breakdown] == ["positive", "negative"]
    with pytest.raises(InputError, match=r"Received 'device'.*Device"):
        client.get_report(by="device")


def test_decrease_is_reported(get_product):
    product = get_product(build_usual_reviews(BASELINE), build_reviews(70, PERIOD))
    assert product.summary.endswith("0% negative, down from 20%.")


def test_first_reviews_have_nothing_to_compare_with(get_product):
    product = get_product(build_reviews(20, PERIOD, "price", product=None))
    assert (product.product, product.rises) == (None, [])
    assert product.summary == "20 reviews. 100% negative: nothing to compare with."


def test_scores_without_topics_are_no_baseline_for_topics(get_product):
    product = get_product(
        build_usual_reviews(BASELINE, tone=None, topics=[]), build_usual_reviews(PERIOD, scale=3)
    )
    assert (product.change, product.rises) == ("no_clear_change", [])
    assert product.complaints[0].baseline_share is None


def test_model_without_topics_still_gets_slice_and_quotes(get_product):
    format_1 = {"tone": None, "topics": []}
    product = get_product(
        build_usual_reviews(country="US", **format_1),
        build_reviews(30, PERIOD, "account", country="DE", **format_1),
    )
    assert list_rises(product) == [(None, ("country", "DE"))]
    assert [(q.topic, q.sentiment) for q in product.quotes] == [(None, "negative")] * 3


def test_day_to_day_variation_is_not_a_change(get_product):
    negative_counts = [75] * 7 + random.Random(0).sample([5, 105] * 14, 28)
    product = get_product(
        *(build_reviews(count, day, "price") for day, count in enumerate(negative_counts)),
        *(build_reviews(150 - count, day) for day, count in enumerate(negative_counts)),
    )
    assert product.share_negative > product.baseline_share_negative + 0.1
    assert (product.change, product.rises) == ("no_clear_change", [])


def test_weekly_pattern_neither_causes_nor_hides_a_rise(get_product):
    weekends = [day for day in range(35) if day % 7 < 2]
    product = get_product(
        build_usual_reviews(scale=5),
        build_reviews(500, weekends, "price"),
        since=LAST_DAY - timedelta(1),
    )
    assert (product.change, product.rises) == ("no_clear_change", [])
    assert get_product(build_reviews(105, PERIOD, "price")).change == "rose"


def test_corrections_are_counted(database, get_product, client):
    get_product(build_usual_reviews(), build_reviews(16, PERIOD, "account", country="DE"))
    execute_sql(
        database,
        """INSERT INTO topic_corrections (review_id, text_hash, topic, sentiment, is_present)
           SELECT id, text_hash, 'account', 'negative', false FROM reviews WHERE country = 'DE'""",
    )
    [product] = client.get_report().products
    assert "account" not in product.model_dump_json()


def test_default_period_ends_at_newest_review_in_scope(database, client):
    insert_reviews(
        database,
        [
            *build_reviews(3),
            *build_reviews(1, day=date.today() + timedelta(400)),
            *build_reviews(1, day=None),
            *build_reviews(2, 10, product="Lamp"),
            *build_reviews(2, 100, source="old"),
        ],
    )
    report = client.get_report()
    assert (report.baseline_since, report.since) == (date(2024, 3, 4), date(2024, 4, 1))
    assert (report.until, [product.reviews for product in report.products]) == (LAST_DAY, [3])
    assert "old (2023-12-29)" in report.notes[0] and "Lamp (shop)" in report.notes[1]
    assert client.get_report(source="old").until == date(2023, 12, 29)
    assert client.get_report(product="Lamp").until == date(2024, 3, 28)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"since": "2024-04-02", "until": "2024-04-01"}, "must not be after"),
        ({"since": "yesterday"}, "Invalid `since`"),
        ({"until": "0001-01-01"}, "1900-01-01 or later"),
        ({"product": "kettle"}, "No review has product='kettle'"),
    ],
)
def test_invalid_arguments_are_rejected(database, client, arguments, message):
    insert_reviews(database, build_reviews(1))
    with pytest.raises(InputError, match=message):
        client.get_report(**arguments)
