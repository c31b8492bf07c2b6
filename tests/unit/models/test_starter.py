"""Behavioural tests of the starter, on sentences that are not in its training data."""

import pytest

from nightscore.models.loading import load_starter

FILLER = (
    "The parcel was sent on a Tuesday. Inside there is a cable, a manual and the unit. "
    "My brother lives in the next town and has the blue one. "
) * 104

POSITIVE = [
    "not bad really",
    "not a bad phone",
    "Honestly the soup was not bad at all.",
    "I have never had a problem with this kettle.",
    "It looked cheap and I expected the worst, but it works perfectly and I highly recommend it.",
    "The first half hour is slow and confusing. In the end, though, this is a wonderful film.",
    "ABSOLUTELY LOVE THIS KETTLE!!!",
    "😍😍",
    "👍",
    "I <3 it and 2 > 1",
    "Dull.<br /><br />See http://example.com/x first. Still the best film this year, a real joy!",
    pytest.param(FILLER + "All in all it is excellent, I love it and recommend it.", id="long"),
]
NEGATIVE = [
    "not good",
    "not a good phone",
    "Honestly the soup was not good at all.",
    "I wouldn't recommend this kettle.",
    "It looked lovely and I expected the best, but it broke in a week and I want my money back.",
    "The first half hour is charming and funny. In the end, though, this is a terrible film.",
    "DO NOT BUY THIS KETTLE!!!",
    "😡😡",
    "👎",
    pytest.param(FILLER + "All in all it is terrible, I hate it and want a refund.", id="long"),
]


@pytest.mark.parametrize("text", POSITIVE)
def test_predicts_positive(starter, text):
    assert starter.predict([text]).probability[0] > 0.5


@pytest.mark.parametrize("text", NEGATIVE)
def test_predicts_negative(starter, text):
    assert starter.predict([text]).probability[0] < 0.5


@pytest.mark.parametrize(
    ("text", "language", "sentiment"),
    [
        ("Muy malo", "es", "negative"),
        ("good", "en", "positive"),
        ("Die Lieferung kam zu spät und das Gerät war kaputt.", "de", "negative"),
        ("Très bon produit, je recommande", "fr", "positive"),
        ("很好吃", "zh", "positive"),
        ("Ужасный товар", "ru", "negative"),
    ],
)
def test_predicts_language_and_sentiment(starter, text, language, sentiment):
    [row] = starter.predict([text]).to_table().to_pylist()
    assert (row["language"], row["sentiment"], row["tone"]) == (language, sentiment, sentiment)
    assert (row["stars"] > 3) == (sentiment == "positive")


@pytest.mark.parametrize("mode", ["fast", "balanced", "accurate"])
def test_each_topic_has_its_own_sentence_as_written(mode):
    praise = "The STAFF at the front desk were so friendly &amp; helpful 😍!"
    complaint = "Sadly the bathroom was filthy, with hair and mould everywhere."
    text = f"We stayed there for three nights in early May.\n{praise}<br /><br /> {complaint} "

    [topics] = load_starter(mode).predict([text]).topics.to_pylist()

    passages = {(topic["topic"], topic["sentiment"]): topic["passage"] for topic in topics}
    assert (passages["staff", "positive"], passages["cleanliness", "negative"]) == (
        praise,
        complaint,
    )
