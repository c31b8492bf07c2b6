"""Both runtimes against logits from an independent NumPy implementation, and against each other."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nightscore.models.loading import load_starter
from nightscore.models.lstm import inference
from nightscore.models.lstm.cascade import NetworkCalibration
from nightscore.models.lstm.cpu import tables
from nightscore.models.lstm.layout import count_steps, pad_tokens
from nightscore.models.lstm.network import get_network
from nightscore.models.text.cleaning import clean_texts
from nightscore.models.text.tokenizer import Tokens
from nightscore.sentiment import TOPIC_LABELS

EXPECTED_PATH = Path(__file__).parents[2] / "data" / "starter_expected.jsonl"
EXPECTED = [json.loads(line) for line in EXPECTED_PATH.read_text("utf-8").splitlines()]
NAMES = ["fast", "medium", "large"]
LOGIT_TOLERANCE = 1e-3
# The threshold on uncalibrated logits with which the expected topics were listed.
EXPECTED_TOPIC_LOGIT = -0.4


def create_classifier(starter, monkeypatch, runtime):
    """Return a copy of the starter's classifier that runs as it would on the runtime's device."""
    monkeypatch.setattr(inference, "is_on_gpu", lambda: runtime == "keras")
    classifier = replace(starter.classifier)
    classifier.run_network("fast", generate_tokens([1]))
    return classifier


def generate_tokens(lengths):
    ids = np.random.default_rng(0).integers(8000, 20_000, sum(lengths), np.int32)
    return Tokens(ids, np.cumsum([0, *lengths]))


@pytest.mark.parametrize("runtime", ["onnx", "keras"])
@pytest.mark.parametrize("name", NAMES)
def test_logits_match_reference(starter, monkeypatch, name, runtime):
    rows = [row for row in EXPECTED if row["network"] == name]
    classifier = create_classifier(starter, monkeypatch, runtime)
    tokens = classifier.vocabulary.encode(clean_texts([row["text"] for row in rows]))

    output = classifier.run_network(name, tokens)

    assert rows and tokens.ids.tolist() == [token for row in rows for token in row["ids"]]
    np.testing.assert_allclose(output.review, [r["logits"] for r in rows], atol=LOGIT_TOLERANCE)
    labels = np.array([topic + "-+"[sentiment.class_index] for topic, sentiment in TOPIC_LABELS])
    actual_topics = [labels[logits > EXPECTED_TOPIC_LOGIT].tolist() for logits in output.topics]
    assert actual_topics == [row["topics"] for row in rows]


@pytest.mark.parametrize("runtime", ["onnx", "keras"])
@pytest.mark.parametrize("name", NAMES)
def test_runtime_matches_training_forward_pass(starter, monkeypatch, name, runtime):
    classifier = create_classifier(starter, monkeypatch, runtime)
    tokens, weights = generate_tokens([0, 1, 7, 8, 9, 40, 33, 3]), classifier.networks[name]
    steps = count_steps(tokens.lengths, weights.size.stride)
    vectors = classifier.embeddings.take(pad_tokens(tokens, steps.max() * weights.size.stride))
    review, step_logits = get_network(weights.size).compute_logits(weights.arrays, vectors, steps)

    output = classifier.run_network(name, tokens)

    np.testing.assert_allclose(output.review, review, atol=LOGIT_TOLERANCE)
    topics = step_logits.numpy()[:, :, 1:]
    np.testing.assert_allclose(output.topics, topics.max(axis=1), atol=LOGIT_TOLERANCE)
    assert (output.topic_steps == topics.argmax(axis=1)).mean() > 0.99


def test_logits_do_not_depend_on_cached_tables(starter, monkeypatch):
    tokens = generate_tokens([50] * 20)
    expected = create_classifier(starter, monkeypatch, "onnx").run_network("fast", tokens).review
    # Space for 200 tokens: the calls append to the tables, replace them and exceed their size.
    monkeypatch.setattr(tables, "_TABLE_BYTES", 200 * 3 * 128 * 4)
    classifier = create_classifier(starter, monkeypatch, "onnx")
    selections = [np.arange(row, row + count) for row in range(10) for count in (1, 2, 10)]

    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda i: classifier.run_network("fast", tokens.select(i)), selections)

    for rows, output in zip(selections, outputs, strict=True):
        np.testing.assert_allclose(output.review, expected[rows], atol=1e-4)


@pytest.mark.parametrize("runtime", ["onnx", "keras"])
def test_logits_do_not_depend_on_chunks(starter, monkeypatch, runtime):
    classifier = create_classifier(starter, monkeypatch, runtime)
    tokens = generate_tokens([3, 200, 0, 64, 65, 17, 500, 1])
    expected = classifier.run_network("fast", tokens)
    monkeypatch.setattr(inference, "_CHUNK_STEPS", 10)

    actual = classifier.run_network("fast", tokens)

    np.testing.assert_allclose(actual.review, expected.review, atol=1e-4)
    np.testing.assert_array_equal(actual.topic_steps, expected.topic_steps)
    assert classifier.run_network("fast", generate_tokens([])).review.shape == (0, 10)


def test_evidence_is_found_in_any_window_of_a_long_text(monkeypatch):
    monkeypatch.setattr(inference, "_WINDOW_STEPS", 16)
    filler, complaint = (
        "We went there on a Tuesday in May. " * 40,
        "The staff were very rude to us.",
    )
    texts = ["Fine", f"{complaint} {filler}", f"{filler}{complaint} {filler}", "Fine"]

    rows = load_starter("accurate").predict(texts).topics.to_pylist()

    passages = [[topic["passage"] for topic in row if topic["topic"] == "staff"] for row in rows]
    assert passages == [[], [complaint], [complaint], []]


def test_balanced_mode_escalates_only_doubtful_reviews(starter):
    texts = clean_texts(
        ["Excellent, I love it!", "Love the design but transfers fail half the time."]
    )
    tokens = starter.classifier.vocabulary.encode(texts)

    networks = {
        mode: starter.classifier.predict_outputs(tokens, mode).network_index.tolist()
        for mode in ("fast", "balanced", "accurate")
    }

    assert networks == {"fast": [0, 0], "balanced": [0, 2], "accurate": [2, 2]}


def test_topic_threshold_changes_no_probability(starter):
    tokens = generate_tokens([30])
    outputs = [
        replace(
            starter.classifier, calibrations={"fast": NetworkCalibration(topic_threshold=threshold)}
        ).predict_outputs(tokens, "fast")
        for threshold in (1e-9, 0.999)
    ]

    np.testing.assert_array_equal(*(output.topic_log_odds for output in outputs))
    assert [(output.topic_margins >= 0).mean() for output in outputs] == [1, 0]
