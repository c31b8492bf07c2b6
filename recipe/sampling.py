"""Draw each epoch's examples: reviews, sentences, labelled rows and two kinds of concatenation."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import DEVICE, SENTIMENT, TONE, TOPIC, TokenStore, to_device
from safetensors.torch import load_file
from spans import MAX_SPANS, Texts

MAX_SHORT_TOKENS = 48


@dataclass
class Examples:
    texts: Texts
    targets: torch.Tensor
    loss_masks: torch.Tensor  # columns: sentiment, tone, stars


class Sampler:
    """Samples training examples. A span index counts the reviews first, then the sentences."""

    def __init__(
        self, work_directory: Path, rows: pd.DataFrame, store: TokenStore, rng: np.random.Generator
    ) -> None:
        saved = load_file(work_directory / "targets.safetensors", DEVICE)
        self.targets = torch.cat([saved["reviews"], saved["sentences"]])
        self.rng = rng
        spans = zip(store.get_review_spans(), store.get_sentence_spans(), strict=True)
        self.starts, self.lengths = (np.concatenate(pair) for pair in spans)
        sentence_counts = np.diff(store.review_offsets)
        owners = np.concatenate(
            [np.arange(len(rows)), np.repeat(np.arange(len(rows)), sentence_counts)]
        )
        self.languages = pd.factorize(rows.language)[0][owners]
        is_train = (rows.split == "train").to_numpy()[owners] & (self.lengths > 0)
        is_review = np.arange(len(owners)) < len(rows)
        is_short = is_train & (self.lengths <= MAX_SHORT_TOKENS)
        is_neutral = (
            (
                (self.targets[:, TONE].float().softmax(1)[:, 1] > 0.8)
                & (self.targets[:, TOPIC].amax(1) < -2)
                & (self.targets[:, 0].abs() < 1.5)
            )
            .cpu()
            .numpy()
        )
        self.reviews = np.flatnonzero(is_train & is_review)
        self.sentences = np.flatnonzero(is_train & ~is_review & (sentence_counts[owners] > 1))
        self.real, self.written = (
            self.reviews[(rows.kind == kind).to_numpy()[self.reviews]]
            for kind in ("real", "model-written")
        )
        self.short = np.flatnonzero(is_short & is_review)
        self.short_labelled = self.short[rows.tone.notna().to_numpy()[self.short]]
        self.fillers = np.flatnonzero(is_short & ~is_review & is_neutral & (self.lengths >= 6))

    def sample_partners(self, anchors: np.ndarray, pool: np.ndarray, count: int) -> np.ndarray:
        """Return `count` spans of `pool` for each anchor, in its language if the pool has any."""
        pool = pool[np.argsort(self.languages[pool], kind="stable")]
        low, high = (
            np.searchsorted(self.languages[pool], self.languages[anchors], side)
            for side in ("left", "right")
        )
        low, high = np.where(low < high, low, 0), np.where(low < high, high, len(pool))
        return pool[self.rng.integers(low[:, None], high[:, None], (len(anchors), count))]

    def select_spans(self, index: np.ndarray) -> Examples:
        texts = Texts.from_spans(self.starts[index], self.lengths[index])
        return Examples(
            texts, self.targets[to_device(index)], torch.ones((len(index), 3), device=DEVICE)
        )

    def sample_pairs(self, pool: np.ndarray, count: int) -> Examples:
        """Join two short texts. The pair has the topics of both, and their combined tone."""
        anchors = self.rng.choice(pool, count)
        index = np.column_stack([anchors, self.sample_partners(anchors, pool, 1)])
        parts = self.targets[to_device(index)].float()
        tones = parts[..., TONE].softmax(2)
        neutral = tones[..., 1].prod(1)
        negative, positive = ((tones[..., i] + tones[..., 1]).prod(1) - neutral for i in (0, 3))
        mixed = 1 - neutral - negative - positive
        targets = parts.mean(1)
        targets[:, TONE] = (
            torch.stack([negative, neutral, mixed, positive], 1).clamp(min=1e-4).log()
        )
        targets[:, TOPIC] = parts[..., TOPIC].amax(1)
        # Opposite opinions are mixed only if both name a topic; otherwise one may be sarcasm.
        has_tone = (mixed < 0.3) | (parts[..., TOPIC].amax(2) > 0).all(1)
        has_sentiment = parts[..., SENTIMENT].prod(1)[:, 0] > 4
        loss_masks = torch.stack([has_sentiment, has_tone, has_sentiment], 1).float()
        return Examples(
            Texts.from_spans(self.starts[index], self.lengths[index]), targets.half(), loss_masks
        )

    def sample_padded(self, count: int) -> Examples:
        """Put a short opinion at a random index among neutral sentences, and keep its targets."""
        is_opinion = (self.targets[to_device(self.short), 0].abs() > 2.5).cpu().numpy()
        anchors = self.rng.choice(self.short[is_opinion], count)
        index = self.sample_partners(anchors, self.fillers, MAX_SPANS)
        span_counts = self.rng.integers(2, MAX_SPANS + 1, count)
        index[np.arange(count), self.rng.integers(span_counts)] = anchors
        lengths = self.lengths[index] * (np.arange(MAX_SPANS) < span_counts[:, None])
        examples = self.select_spans(anchors)
        examples.texts = Texts.from_spans(self.starts[index], lengths)
        return examples

    def sample_epoch(
        self,
        real_repeats: int,
        written_repeats: int,
        sentence_ratio: float,
        pair_ratio: float,
        padded_ratio: float,
    ) -> Examples:
        """Return every review once, plus the other kinds. Ratios multiply the review count."""
        review_count = len(self.reviews)
        index = np.concatenate(
            [
                self.reviews,
                self.real.repeat(real_repeats),
                self.written.repeat(written_repeats),
                self.rng.choice(self.sentences, int(sentence_ratio * review_count)),
            ]
        )
        pair_count = int(pair_ratio * review_count / 2)
        parts = [
            self.select_spans(index),
            self.sample_pairs(self.short, pair_count),
            self.sample_pairs(self.short_labelled, pair_count),
            self.sample_padded(int(padded_ratio * review_count)),
        ]
        return Examples(
            Texts.concatenate([part.texts for part in parts]),
            torch.cat([part.targets for part in parts]),
            torch.cat([part.loss_masks for part in parts]),
        )
