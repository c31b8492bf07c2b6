"""Explains a score: each passage's contribution, which always add up to the verdict."""

import math
import re
from collections.abc import Callable
from itertools import batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nightscore.models.architecture import Floats
from nightscore.models.text.cleaning import UNTICKED_OPTION, clean_texts
from nightscore.models.text.tokenizer import Tokens

# An unticked option, whitespace after punctuation, a line break, or the whitespace before "but".
_PASSAGE_BOUNDARY = re.compile(
    rf"{UNTICKED_OPTION}|(?<=[.!?,:…])\s|"
    r"(?<=[。！？，；])(?![。！？，；])|\n|<br ?/?>|</p>|\s(?=but\s)",
    re.IGNORECASE,
)
# Occlusion runs one forward pass for each passage, so a long text has longer passages.
_CHARACTER_BUDGET = 4_000_000
_MIN_PASSAGE_LIMIT, _MAX_PASSAGE_LIMIT = 8, 200
# Below 1, so that the largest opposing contribution stays under the largest supporting one.
_MAX_OPPOSING_RATIO = 0.9


class Passage(NamedTuple):
    """The span `text[start:end]`. `contribution` is in log-odds of positive."""

    start: int
    end: int
    contribution: float


def explain_by_steps(
    text: str,
    margin: float,
    encode_texts: Callable[[pa.Array], Tokens],
    compute_token_log_odds: Callable[[Tokens], Floats],
) -> list[Passage]:
    """Return the passages of `text` in order, weighted by the sentiment logits of their steps.

    Args:
        text: A non-empty text, as written.
        margin: The text's calibrated log-odds less the decision threshold.
        encode_texts: Tokenizes cleaned texts.
        compute_token_log_odds: Returns the logit of each token's step, for one text.
    """
    spans = _split_passages(text)
    log_odds = compute_token_log_odds(encode_texts(clean_texts([text])))
    offsets = encode_texts(clean_texts([text[start:end] for start, end in spans])).offsets
    totals = np.append(0, log_odds.cumsum())[np.minimum(offsets, len(log_odds))]
    return _build_passages(spans, np.diff(totals) / max(len(log_odds), 1), margin)


def explain_by_occlusion(
    text: str, margin: float, compute_log_odds: Callable[[list[str]], Floats]
) -> list[Passage]:
    """Return the passages of `text` in order, weighted by the change when each is removed.

    This serves the architectures that have no step logits. `compute_log_odds` scores texts as
    written, and the other arguments are those of `explain_by_steps`.
    """
    spans = _split_passages(text)
    log_odds = compute_log_odds([text, *(f"{text[:start]} {text[end:]}" for start, end in spans)])
    return _build_passages(spans, log_odds[0] - log_odds[1:], margin)


def _build_passages(spans: list[tuple[int, int]], weights: Floats, margin: float) -> list[Passage]:
    """Scale `weights` so that they add up to `margin`, and the largest has the sign of `margin`.

    Every weight keeps its sign, unless none agrees with the verdict.
    """
    sign = 1 if margin >= 0 else -1
    agreement, total = sign * weights.astype(np.float64), abs(margin)
    if agreement.max() <= 0:
        agreement += (total - agreement.sum()) / len(agreement)
    supporting, opposing = agreement.clip(0), (-agreement).clip(0)
    shares = supporting / (supporting.sum() or 1)
    if (excess := opposing.max() - opposing.sum() * shares.max()) > 0:
        opposing *= min(_MAX_OPPOSING_RATIO * total * shares.max() / excess, 1)
    contributions = sign * ((total + opposing.sum()) * shares - opposing)
    return [Passage(*span, float(value)) for span, value in zip(spans, contributions, strict=True)]


def _split_passages(text: str) -> list[tuple[int, int]]:
    matches = _PASSAGE_BOUNDARY.finditer(text)
    boundaries = (offset for match in matches for offset in match.span())
    offsets = [0, *boundaries, len(text)]
    starts = offsets[::2]
    segments = [text[start:end] for start, end in zip(starts, offsets[1::2], strict=True)]
    spans = [
        (start + len(segment) - len(segment.lstrip()), start + len(segment.rstrip()))
        for start, segment, cleaned in zip(
            starts, segments, clean_texts(segments).to_pylist(), strict=True
        )
        if cleaned
    ] or [(0, len(text))]
    limit = min(max(_CHARACTER_BUDGET // len(text), _MIN_PASSAGE_LIMIT), _MAX_PASSAGE_LIMIT)
    groups = batched(spans, math.ceil(len(spans) / limit), strict=False)
    return [(group[0][0], group[-1][1]) for group in groups]
