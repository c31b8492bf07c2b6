from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from helpers.support import generate_jargon_reviews
from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.loading import load_model
from nightscore.models.lstm.fine_tuning.replay import read_replay_set
from nightscore.models.training import train_model
from nightscore.tasks.training.retention import describe_forgetting

THAI_PHRASES = (["สินค้าแย่มาก", "ไม่ประทับใจเลย"], ["สินค้าดีมาก", "ประทับใจที่สุด"])


def generate_reviews(row_count, seed):
    """Return English reviews with invented words, then Thai ones, which the starter declines."""
    texts, labels = zip(*generate_jargon_reviews(row_count, seed), strict=True)
    thai_texts = [f"{THAI_PHRASES[label][n % 2]} ร้านนี้ {seed}{n}" for n, label in enumerate(labels)]
    return Examples([*texts, *thai_texts], np.tile(labels, 2), np.full(2 * row_count, np.nan))


@pytest.fixture(scope="module")
def fine_tuned(trained, starter):
    """A model that started from the starter, since its parent lacks the words of its labels."""
    archive = starter.to_bytes()
    data = TrainingData(generate_reviews(250, seed=1), generate_reviews(20, seed=2))
    result = train_model(data, parent=trained.model)
    assert result.parent.to_bytes() == archive
    return load_model(result.model.to_bytes())


@pytest.mark.parametrize("mode", ["fast", "balanced", "accurate"])
def test_every_mode_learns_new_words_and_a_new_language(fine_tuned, starter, mode):
    reviews = generate_reviews(100, seed=3)
    before, after = (
        np.mean(
            replace(model, scoring_mode=mode).predict(reviews.texts).class_index == reviews.labels
        )
        for model in (starter, fine_tuned)
    )
    assert before < 0.5 and after > 0.95
    assert set(fine_tuned.languages) == {*starter.languages, "th"}


def test_other_languages_tones_and_topics_are_kept(fine_tuned, starter):
    texts = read_replay_set("check").texts
    before, after = starter.predict(texts), fine_tuned.predict(texts)
    is_certain = before.is_scored & ~before.uncertain
    assert np.mean((before.class_index == after.class_index)[is_certain]) > 0.97
    assert np.mean(before.tone_index == after.tone_index) > 0.9
    shared_count = (before.topic_mask & after.topic_mask).sum()
    assert 2 * shared_count > 0.9 * (before.topic_mask.sum() + after.topic_mask.sum())
    assert describe_forgetting(starter, fine_tuned) is None


def test_only_embeddings_of_the_labelled_texts_change(fine_tuned, starter):
    before, after = starter.classifier.embeddings, fine_tuned.classifier.embeddings
    changed_ids = np.flatnonzero((before.values != after.values).any(axis=1))
    tokens = starter.classifier.vocabulary.encode(pa.array(generate_reviews(250, seed=1).texts))
    assert len(changed_ids) and set(changed_ids) <= set(tokens.ids)


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"topic_intercept": -4}, "topics"), ({"tone_biases": (0, -20, -20, 0)}, "tones")],
)
def test_gate_detects_forgotten_output(starter, change, expected):
    calibrations = {
        name: calibration.model_copy(update=change)
        for name, calibration in starter.classifier.calibrations.items()
    }
    candidate = replace(starter, classifier=replace(starter.classifier, calibrations=calibrations))
    assert f"the shipped reviews' {expected}" in describe_forgetting(starter, candidate)


def test_gate_detects_forgotten_language(starter):
    candidate = replace(starter, languages=[code for code in starter.languages if code != "ko"])
    assert "language ko" in describe_forgetting(starter, candidate)


def test_checked_reviews_are_not_replayed():
    replayed, checked = (set(read_replay_set(split).texts) for split in ("train", "check"))
    assert len(checked) > 1000 and not replayed & checked
