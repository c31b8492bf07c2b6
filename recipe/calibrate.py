"""Chooses the starter's calibration, thresholds and escalation rules on validation rows.

    python recipe/calibrate.py DATA_DIRECTORY STARTER_DIRECTORY CACHE_DIRECTORY

This runs in the project's environment, and rewrites parameters.json in STARTER_DIRECTORY. The first
run takes about three CPU minutes, and later ones read the networks' logits from CACHE_DIRECTORY.
"""

import sys
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from package import read_members, write_members
from scipy.special import expit, logit, softmax
from sklearn.metrics import balanced_accuracy_score, f1_score
from validation import compute_cached_logits, encode_rows, read_validation_rows

from nightscore.models.calibration import fit_blend
from nightscore.models.lstm.cascade import (
    CascadeClassifier,
    CascadeOutput,
    Escalation,
    NetworkCalibration,
)
from nightscore.models.lstm.inference import NetworkOutput
from nightscore.models.lstm.layout import SENTIMENT_COLUMN, TONE_COLUMNS
from nightscore.sentiment import TOPIC_LABELS, Tone
from nightscore.settings import ScoringMode

# The large network costs 60 times as much as the fast one for each token. So a doubtful tone or
# topic is escalated only in a review of at most this many tokens.
SHORT_TOKEN_COUNT = 96
# The balanced mode is the cheapest rule that closes this share of the gap from fast to large.
SENTIMENT_GAP_SHARE, TONE_GAP_SHARE, TOPIC_GAP_SHARE = 0.9, 0.8, 0.75
# Lower, because escalating a long review is most of the cost of scoring long reviews.
LONG_SENTIMENT_GAP_SHARE = 0.75
# Measured microseconds for each token, on one AVX2 core.
TOKEN_COSTS = {"fast": 0.6, "medium": 3.4, "large": 37.0}
TONES = list(Tone)
TOPIC_NAMES = [
    f"{topic}{'+' if sentiment == 'positive' else '-'}" for topic, sentiment in TOPIC_LABELS
]


@dataclass(frozen=True)
class Rows:
    """Validation rows, with their token counts and each network's logits."""

    frame: pd.DataFrame
    token_counts: np.ndarray
    logits: dict[str, NetworkOutput]

    def select(self, mask: np.ndarray) -> Rows:
        """Return the rows in `mask`."""
        mask = np.asarray(mask, bool)
        logits = {name: take_rows(output, mask) for name, output in self.logits.items()}
        return Rows(self.frame[mask], self.token_counts[mask], logits)

    def select_groups(self, *groups: str) -> Rows:
        """Return the rows of `groups`."""
        return self.select(self.frame.group.isin(groups))

    def encode_tones(self) -> np.ndarray:
        """Return each row's labelled tone index."""
        return np.array([TONES.index(tone) for tone in self.frame.tone])

    def encode_topics(self) -> np.ndarray:
        """Return whether each row is labelled with each topic label."""
        return np.array([np.isin(TOPIC_NAMES, topics.split()) for topics in self.frame.topics])

    def predict(self, classifier: CascadeClassifier, mode: ScoringMode) -> CascadeOutput:
        """Run the cascade on the cached logits."""

        def compute_output(name: str, rows: np.ndarray) -> CascadeOutput:
            logits = take_rows(self.logits[name], rows)
            return classifier.calibrate_output(name, logits, self.token_counts[rows])

        return classifier.run_cascade(compute_output, self.token_counts, mode)


def take_rows(output: NetworkOutput, rows: np.ndarray) -> NetworkOutput:
    """Return the logits of `rows`."""
    return NetworkOutput(*(array[rows] for array in vars(output).values()))


def compute_topic_f1(expected: np.ndarray, actual: np.ndarray) -> float:
    """Return the micro F1 of two boolean matrices."""
    return 2 * (expected & actual).sum() / (expected.sum() + actual.sum())


def fit_calibration(name: str, polar: Rows, labelled: Rows) -> NetworkCalibration:
    """Fit one network's probabilities by likelihood, and its topic threshold by F1."""
    is_positive = polar.frame.is_positive.to_numpy()
    [slope], intercept = fit_blend(polar.logits[name].review[:, [SENTIMENT_COLUMN]], is_positive)
    tone_logits, tones = labelled.logits[name].review[:, TONE_COLUMNS], labelled.encode_tones()
    # Iterative scaling: at the optimum, each tone's mean probability is its frequency.
    biases, frequencies = np.zeros(len(TONES)), np.bincount(tones) / len(tones)
    for _ in range(100):
        biases += np.log(frequencies / softmax(tone_logits + biases, axis=1).mean(axis=0))
    topic_logits, topics = labelled.logits[name].topics, labelled.encode_topics()
    [topic_slope], topic_intercept = fit_blend(topic_logits.reshape(-1, 1), topics.ravel())
    probabilities = expit(topic_slope * topic_logits + topic_intercept)
    # The F1 of calibrated probabilities peaks at a threshold of half that F1 (Lipton et al., 2014).
    best_f1 = max(compute_topic_f1(topics, probabilities >= t) for t in np.arange(0.2, 0.7, 0.02))
    return NetworkCalibration(
        sentiment_slope=round(slope, 3),
        # The intercept is for equal class shares, since each user's own shares are unknown.
        sentiment_intercept=round(intercept - logit(is_positive.mean()), 3),
        tone_biases=tuple((biases - biases.mean()).round(3)),
        topic_slope=round(topic_slope, 3),
        topic_intercept=round(topic_intercept, 3),
        topic_threshold=round(best_f1 / 2, 3),
    )


def compute_regrets(output: CascadeOutput, large: CascadeOutput) -> np.ndarray:
    """Return the sentiment, tone and topic errors expected beyond those of the large network.

    They take its probabilities as the truth, which is far less noisy than counting labelled errors.
    """
    is_flipped = (output.log_odds >= 0) != (large.log_odds >= 0)
    tones = softmax(large.tone_logits, axis=1)
    chosen = np.take_along_axis(tones, output.tone_logits.argmax(axis=1, keepdims=True), axis=1)
    is_changed = (output.topic_margins >= 0) != (large.topic_margins >= 0)
    thresholds = expit(large.topic_log_odds - large.topic_margins)
    return np.array(
        [
            abs(2 * expit(large.log_odds) - 1)[is_flipped].sum(),
            (tones.max(axis=1) - chosen[:, 0]).sum(),
            abs(expit(large.topic_log_odds) - thresholds)[is_changed].sum(),
        ]
    )


def estimate_cost(output: CascadeOutput, rows: Rows) -> float:
    """Return the mean microseconds for a review, in the last network that read it."""
    costs = np.array([TOKEN_COSTS[name] for name in rows.logits])
    return float((costs[output.network_index] * rows.token_counts).mean())


def choose_cheapest(
    classifier: CascadeClassifier,
    candidates: list[list[Escalation]],
    rows: Rows,
    gap_shares: list[float],
) -> list[Escalation]:
    """Return the cheapest rules that close `gap_shares` of the sentiment, tone and topic gaps."""
    large = rows.predict(classifier, "accurate")
    limits = (1 - np.array(gap_shares)) * compute_regrets(rows.predict(classifier, "fast"), large)
    costs = {}
    for index, rules in enumerate(candidates):
        output = rows.predict(replace(classifier, escalations=rules), "balanced")
        if (compute_regrets(output, large) <= limits).all():
            costs[index] = estimate_cost(output, rows)
    return candidates[min(costs, key=costs.__getitem__)]


def choose_escalations(classifier: CascadeClassifier, rows: Rows) -> list[Escalation]:
    """Return one rule for short reviews, then the rules for the sentiment of any review."""
    margins = np.arange(0.25, 3.1, 0.25).tolist()
    short_candidates = [
        [
            Escalation(
                source="fast",
                target="large",
                max_tokens=SHORT_TOKEN_COUNT,
                sentiment_margin=sentiment,
                tone_margin=tone,
                topic_margin=topic / 2,
            )
        ]
        for sentiment, tone, topic in product(margins[:8], [0, *margins[:6]], margins[:8])
    ]
    long_candidates = [
        [
            Escalation(source="fast", target="medium", sentiment_margin=first),
            Escalation(
                source="medium",
                target="large",
                taper_tokens=SHORT_TOKEN_COUNT,
                sentiment_margin=second / 2,
            ),
        ]
        for first, second in product(margins, margins)
    ]
    is_short = rows.token_counts <= SHORT_TOKEN_COUNT
    shares = [SENTIMENT_GAP_SHARE, TONE_GAP_SHARE, TOPIC_GAP_SHARE]
    long_shares = [LONG_SENTIMENT_GAP_SHARE, -1, -1]
    return [
        *choose_cheapest(classifier, short_candidates, rows.select(is_short), shares),
        *choose_cheapest(classifier, long_candidates, rows.select(~is_short), long_shares),
    ]


def fit_rule_weights(classifier: CascadeClassifier, rows: Rows) -> list[Escalation]:
    """Fit each rule's weights to the rows that it escalates, among those of its length class."""
    rules, is_positive = [], rows.frame.is_positive.to_numpy()
    for rule in classifier.escalations:
        before = rows.predict(replace(classifier, escalations=rules), "balanced")
        after = rows.predict(replace(classifier, escalations=[*rules, rule]), "balanced")
        is_moved = before.network_index != after.network_index
        if rule.max_tokens is None:
            is_moved &= rows.token_counts > SHORT_TOKEN_COUNT
        log_odds = np.column_stack([before.log_odds, after.log_odds])[is_moved]
        source_weight, target_weight = fit_blend(log_odds, is_positive[is_moved])[0].round(3)
        weights = {"source_weight": float(source_weight), "target_weight": float(target_weight)}
        rules.append(rule.model_copy(update=weights))
    return rules


def print_metrics(classifier: CascadeClassifier, rows: Rows) -> None:
    """Print each mode's figures for each group of rows."""
    for mode, group in product(("fast", "balanced", "accurate"), rows.frame.group.unique()):
        selected = rows.select_groups(group)
        output = selected.predict(classifier, mode)
        is_positive = output.log_odds >= 0
        if selected.frame.tone.isna().all():
            accuracy = balanced_accuracy_score(selected.frame.is_positive, is_positive)
            summary = f"balanced accuracy {accuracy:.1%}"
        else:
            tones = output.get_tone_indices(is_positive)
            tone_f1 = f1_score(selected.encode_tones(), tones, average="macro")
            topic_f1 = compute_topic_f1(selected.encode_topics(), output.topic_margins >= 0)
            summary = f"tone F1 {tone_f1:.3f}, topic F1 {topic_f1:.3f}"
        shares = np.bincount(output.network_index, minlength=len(rows.logits)) / len(is_positive)
        print(f"{mode:9}{group:14}{summary}; share of each network {shares.round(2)}")


def main(data_directory: Path, starter_directory: Path, cache_directory: Path) -> None:
    """Tune the model in `starter_directory`, and write it back."""
    model, frame = read_members(starter_directory), read_validation_rows(data_directory)
    classifier = model.classifier
    tokens = encode_rows(classifier, frame)
    logits = {
        name: compute_cached_logits(classifier, name, tokens, cache_directory)
        for name in classifier.networks
    }
    rows = Rows(frame, tokens.lengths, logits)
    polar, labelled = rows.select_groups("languages", "imdb", "domains"), rows.select_groups("real")
    calibrations = {name: fit_calibration(name, polar, labelled) for name in logits}
    classifier = replace(classifier, calibrations=calibrations)
    classifier = replace(classifier, escalations=choose_escalations(classifier, rows))
    rules = fit_rule_weights(classifier, polar)
    classifier = replace(classifier, escalations=rules)
    print_metrics(classifier, rows)
    write_members(replace(model, classifier=classifier), starter_directory)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
