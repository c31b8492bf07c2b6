"""Escapes users' text for Markdown and HTML."""

import re
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from nightscore.results.scoring import PassageContribution
from nightscore.sentiment import Sentiment

_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_MAX_HIGHLIGHTS = 3
# A passage is highlighted if its contribution is at least this fraction of the largest one.
_MIN_RELATIVE_CONTRIBUTION = 0.3


class Highlight(NamedTuple):
    """The characters in `[start, end)`. `kind` is a sentiment, or "match" for a search term."""

    start: int
    end: int
    kind: str
    tooltip: str = ""


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with every Markdown metacharacter escaped."""
    return _ASCII_PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))


def format_text(text: str, highlights: Sequence[Highlight] = (), css_class: str = "") -> str:
    """Return `text` as escaped HTML. Where `highlights` overlap, the last one shows."""
    offsets = {0, len(text)}.union(*((start, end) for start, end, _, _ in highlights))
    fragments = []
    for start, end in pairwise(sorted(offsets)):
        fragment = escape(text[start:end])
        if covering := [item for item in highlights if item.start <= start < item.end]:
            _, _, kind, tooltip = covering[-1]
            fragment = f'<mark class="ns-{kind}" title="{escape(tooltip)}">{fragment}</mark>'
        fragments.append(fragment)
    return f'<div dir="auto" class="ns-text {css_class}">{"".join(fragments)}</div>'


def format_badge(text: str, kind: str = "neutral") -> str:
    """Return `text` as an escaped HTML badge in the color of the tone `kind`."""
    return f'<span class="ns-badge ns-{kind}">{escape(text)}</span>'


def format_topic_badge(topic: str, sentiment: Sentiment) -> str:
    """Return a badge that shows the direction by a sign as well as by its color."""
    sign = "+" if sentiment == Sentiment.POSITIVE else "\N{MINUS SIGN}"
    return format_badge(f"{sign} {topic}", sentiment)


def highlight_passages(text: str, passages: Sequence[PassageContribution]) -> str:
    """Return `text` as escaped HTML, with the `passages` that contribute most highlighted."""
    strongest = sorted(passages, key=lambda passage: -abs(passage.push))[:_MAX_HIGHLIGHTS]
    highlights = [
        Highlight(
            passage.start,
            passage.end,
            Sentiment.from_bool(passage.push > 0),
            f"{passage.push:+.1f} in log-odds",
        )
        for passage in strongest
        if abs(passage.push) >= _MIN_RELATIVE_CONTRIBUTION * abs(strongest[0].push)
    ]
    return format_text(text, highlights)
