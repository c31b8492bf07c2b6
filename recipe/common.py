"""Label names, sentence splitting and token storage shared by the distillation scripts."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TONES = ["negative", "neutral", "mixed", "positive"]
TOPICS = [
    "price", "payments", "refunds", "support", "staff", "delivery", "waiting", "ordering",
    "quality", "comfort", "design", "usability", "stability", "performance", "account", "updates",
    "features", "ads", "trust", "connectivity", "battery", "audio_video", "food", "cleanliness",
    "location", "atmosphere", "facilities", "content",
]  # fmt: skip
TOPIC_LABELS = [topic + sign for topic in TOPICS for sign in "+-"]
# Column ranges of a logit matrix.
SENTIMENT, TONE, STARS, TOPIC = slice(0, 1), slice(1, 5), slice(5, 10), slice(10, 66)
LOGIT_COUNT = TOPIC.stop

_BOUNDARY = re.compile(r"[.!?…؟]+[\"')\]]*\s+|[。！？]+\s*|\n\s*|(?:<br\s*/?>\s*)+")
_MIN_SENTENCE_LENGTH, _MAX_SENTENCE_LENGTH = 16, 320
_MARKUP = re.compile(r"<br\s*/?>|https?://\S+|\[/?(?:b|i|u|h[1-6]|list|spoiler|\*)\]")


def find_sentence_ends(text: str) -> list[int]:
    """Return each sentence's end offset. Fragments are merged; run-ons are split at a space."""
    ends, start = [], 0
    for end in [*(match.end() for match in _BOUNDARY.finditer(text)), len(text)]:
        while end - start > _MAX_SENTENCE_LENGTH:
            limit = start + _MAX_SENTENCE_LENGTH * 2 // 3
            start = text.rfind(" ", start + _MIN_SENTENCE_LENGTH, limit) + 1 or limit
            ends.append(start)
        if end - start >= _MIN_SENTENCE_LENGTH:
            ends.append(start := end)
    return [*ends[:-1], len(text)]


def clean_text(text: str) -> str:
    return _MARKUP.sub(" ", html.unescape(text)).strip()


@dataclass
class TokenStore:
    """All sentences' token ids, concatenated. A span is a review or one sentence of a review."""

    ids: torch.Tensor
    sentence_offsets: np.ndarray
    review_offsets: np.ndarray  # index of each review's first sentence

    @classmethod
    def load(cls, work_directory: Path, tokenizer_name: str) -> Self:
        arrays = np.load(work_directory / "tokens.npz")
        ids = torch.from_numpy(arrays[f"{tokenizer_name}_ids"]).to(DEVICE)
        return cls(ids, arrays[f"{tokenizer_name}_offsets"], arrays["review_offsets"])

    def get_review_spans(self) -> tuple[np.ndarray, np.ndarray]:
        offsets = self.sentence_offsets[self.review_offsets]
        return offsets[:-1], np.diff(offsets)

    def get_sentence_spans(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sentence_offsets[:-1], np.diff(self.sentence_offsets)


def make_batches(
    lengths: np.ndarray, token_budget: int, max_rows: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Group row indices by length into batches of at most token_budget tokens, in random order."""
    order = np.argsort(-(lengths + rng.random(len(lengths))))
    batches, start = [], 0
    while start < len(order):
        row_count = int(np.clip(token_budget // max(lengths[order[start]], 1), 1, max_rows))
        batches.append(order[start : start + row_count])
        start += row_count
    return [batches[index] for index in rng.permutation(len(batches))]


def to_device(array: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(DEVICE, non_blocking=True) if DEVICE == "cuda" else tensor
