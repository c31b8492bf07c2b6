import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from helpers.released_formats import FIXTURE_DIRECTORY
from nightscore.models.loading import load_model, load_starter
from nightscore.models.predictions import UNCERTAIN_MARGIN

WORDS = ["good", "not", "bad", "the", "room", "was", "but", "!", "😍", "<br>", "zzkx", "okay"]
TEXT_STRATEGY = st.text(max_size=40) | st.lists(st.sampled_from(WORDS), max_size=300).map(" ".join)


def generate_texts(row_count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(1, 200))) for _ in range(row_count)]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(TEXT_STRATEGY, min_size=1, max_size=8))
def test_score_is_independent_of_batch(starter, batch):
    batched, individual = starter.predict(batch), [starter.predict([text]) for text in batch]
    for name in ("status", "language", "tone_index", "stars"):
        assert getattr(batched, name).tolist() == [getattr(one, name)[0] for one in individual]
    assert batched.passages.to_pylist() == [
        p for one in individual for p in one.passages.to_pylist()
    ]
    np.testing.assert_allclose(
        batched.probability, [single.probability[0] for single in individual], atol=1e-4
    )


def test_score_is_equal_in_new_process(starter):
    batch = generate_texts(300)
    script = """
import json, sys
from nightscore.models.backend.device import select_device
from nightscore.models.loading import load_model
from nightscore.models.starter import read_starter_archive
assert select_device("cpu") == "cpu"
print(json.dumps(load_model(read_starter_archive()).predict(json.load(sys.stdin)).probability.tolist()))
"""
    process = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(batch[::7]), capture_output=True, text=True
    )
    assert process.stderr == ""
    expected = starter.predict(batch).probability[::7]
    np.testing.assert_allclose(json.loads(process.stdout), expected, atol=1e-4)


def test_scoring_imports_no_tensorflow_and_writes_no_file(tmp_path):
    """ONNX Runtime's telemetry, if it is on, writes a device id below the home directory."""
    script = """
import sys
from nightscore.models.backend.device import select_device
from nightscore.models.loading import load_starter
assert select_device("cpu") == "cpu"
assert load_starter().predict(["Good, but slow."]).is_scored.all()
print(sorted({"tensorflow", "keras", "sklearn", "py3langid"} & sys.modules.keys()))
"""
    env = {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "[]\n"
    assert list(tmp_path.iterdir()) == []


def test_splitting_by_bytes_does_not_change_predictions(starter, monkeypatch):
    batch = [*generate_texts(30), "", "Ужасный товар", *generate_texts(30, seed=1)]
    expected = starter.predict(batch)
    monkeypatch.setattr("nightscore.models.model._BATCH_BYTES", 2000)
    np.testing.assert_equal(starter.predict(batch).status, expected.status)
    np.testing.assert_allclose(starter.predict(batch).probability, expected.probability, atol=1e-4)


def test_long_review_is_not_truncated():
    filler = (
        "The parcel was sent on a Tuesday. Inside there is a cable, a manual and the unit. "
        "My brother lives in the next town and has the blue one. "
    ) * 800
    middles = ["Wonderful, I love it! ", "Terrible, I hate it! "]
    predictions = load_starter("fast").predict([filler + middle + filler for middle in middles])
    positive_log_odds, negative_log_odds = logit(predictions.probability)
    assert positive_log_odds > negative_log_odds + 1


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (None, "no_text"),
        ("<br> https://example.com", "no_text"),
        ("ok", "scored"),
        ("gud app", "scored"),
        ("😍😍", "scored"),
        ("'", "scored"),
        ("¯\\_(ツ)_/¯", "scored"),
        ("The paella de marisco and the tarta de queso were both very good", "scored"),
        ("Greaaaat", "scored"),
        ("Ужасный товар, сломался на второй день, никому не советую", "scored"),
        ("Отлично, удобно", "scored"),
        ("Typowe gówno.", "scored"),
        ("Ruoka oli kylmää ja palvelu todella hidasta.", "unsupported_language"),
        ("Жахливий товар, зламався наступного дня, нікому не раджу", "unsupported_language"),
        ("อาหารไม่อร่อยเลย", "unsupported_language"),
        ("Erittäin huono", "unsupported_language"),
        ("xqzv wkjh", "unsupported_language"),
        ("asdfgh qwerty", "unsupported_language"),
    ],
)
def test_status_reflects_content_and_language(starter, text, status):
    predictions = starter.predict([text])
    assert predictions.status[0] == status
    assert np.isnan(predictions.probabilities[0]).all() == (status != "scored")
    assert (predictions.language[0] == "") == (status == "no_text")
    assert (predictions.language[0] in starter.languages) == (status == "scored")


def test_empty_input_gives_no_predictions(starter):
    assert len(starter.predict([])) == 0


def test_one_unknown_word_is_uncertain_and_neutral(starter):
    known, unknown = starter.predict(["Excellent", "zzkx"]).to_table().to_pylist()
    assert (known["tone"], known["uncertain"]) == ("positive", False)
    assert (unknown["tone"], unknown["uncertain"]) == ("neutral", True)
    assert starter.predict(["zzkx", "xqzt"]).stars.tolist() == [3, 3]


def test_scores_near_threshold_are_uncertain(starter):
    predictions = starter.predict(generate_texts(200))
    is_near_threshold = abs(predictions.probability - 0.5) < UNCERTAIN_MARGIN
    assert is_near_threshold.any()
    assert predictions.uncertain[is_near_threshold].all()


def test_passage_offsets_refer_to_uncleaned_text(starter):
    text = "😍 The view was wonderful &amp; the bed comfy.<br /><br /> The staff were very rude."
    praise, complaint = starter.explain(text)
    assert text[praise.start : praise.end] == "😍 The view was wonderful &amp; the bed comfy."
    assert text[complaint.start : complaint.end] == "The staff were very rude."
    assert praise.contribution > 0 > complaint.contribution


def test_explain_handles_unscored_short_and_long_texts(starter):
    assert starter.explain("") == starter.explain("Erittäin huono") == []
    assert starter.explain("Awful")[0].contribution < 0
    long_text = "Fine. " * 500
    passages = starter.explain(long_text)
    assert 1 < len(passages) <= 200
    assert (passages[0].start, passages[-1].end) == (0, len(long_text) - 1)


@pytest.mark.parametrize("architecture", ["starter", "tfidf"])
def test_explanation_adds_up_to_the_verdict(starter, architecture):
    archive = FIXTURE_DIRECTORY / "models" / f"{architecture}.zip"
    model = starter if architecture == "starter" else load_model(archive.read_bytes())
    texts = ["Not good, not bad. Good!", "Lovely room, awful food.", *generate_texts(25)]
    for text, log_odds in zip(texts, logit(model.predict(texts).probability), strict=True):
        if contributions := [passage.contribution for passage in model.explain(text)]:
            assert sum(contributions) == pytest.approx(log_odds, abs=1e-3)
            assert max(contributions, key=abs) * log_odds > 0
        else:
            assert np.isnan(log_odds)


def test_model_without_topics_takes_them_from_the_starter(starter):
    model = load_model((FIXTURE_DIRECTORY / "models" / "tfidf.zip").read_bytes())
    texts = ["The staff were friendly, but the room was filthy.", "Excellent, I love it", ""]

    actual, expected = model.predict(texts), starter.predict(texts)

    assert actual.topics.equals(expected.topics) and actual.topic_mask.any()
    assert actual.to_table()["tone"].to_pylist() == [
        "mixed",
        actual.to_table()["sentiment"][1].as_py(),
        None,
    ]
    np.testing.assert_equal(actual.probability[:2], model.predict_positive_probability(texts[:2]))
    assert not model.predict(texts, sentiment_only=True).topic_mask.any()


def test_unticked_options_count_only_in_a_format_1_model(starter):
    ticked = "☑ Excellent, I love it"
    texts = [ticked, f"☐ Terrible. A waste of money\n{ticked}\n☐ Broken, awful"]
    released = load_model((FIXTURE_DIRECTORY / "models" / "default.zip").read_bytes())

    assert np.ptp(starter.predict(texts).probability) < 1e-4
    assert np.ptp(released.predict(texts).probability) > 1e-3
