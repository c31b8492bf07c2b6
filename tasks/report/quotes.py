"""Selects the passages that illustrate a product's rises, complaints and praise."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from nightscore.formatting import truncate_text
from nightscore.results.report import Quote, Rise, Slice
from nightscore.sentiment import Sentiment
from nightscore.sql.transaction import Transaction
from nightscore.tasks.report.counts import ProductKey, scan_reviews
from nightscore.tasks.report.scope import Scope

QUOTE_COUNT = 3
_MAX_PASSAGE_LENGTH = 200
# More than are quoted, since equal passages are dropped.
_CANDIDATE_COUNT = 8
# A large product is sampled, so that about this many reviews remain for each request.
_SAMPLE_SIZE = 30


class QuoteRequest(NamedTuple):
    """Passages on one topic, from the reviews of `slice` where possible."""

    topic: str
    sentiment: Sentiment
    review_count: int
    slice: Slice | None = None


def list_rise_requests(rises: Sequence[Rise]) -> list[QuoteRequest]:
    """Return a request for each of the two largest rises that have a topic."""
    requests = [
        QuoteRequest(r.topic, Sentiment.NEGATIVE, (r.slice or r).count, r.slice)
        for r in rises
        if r.topic
    ]
    return requests[:2]


def fetch_quotes(
    transaction: Transaction, scope: Scope, requests: dict[ProductKey, list[QuoteRequest]]
) -> dict[ProductKey, list[Quote]]:
    """Return up to three quotes for each product, taking from its requests in turn.

    A product that has fewer than two such passages is quoted from the start of its reviews.
    """
    selected = {
        key: {
            f"{sentiment}:{topic}": [report_slice.field, report_slice.value] if report_slice else []
            for topic, sentiment, _, report_slice in product_requests
        }
        | {"stride": max(min(r.review_count for r in product_requests) // _SAMPLE_SIZE, 1)}
        for key, product_requests in requests.items()
        if product_requests
    }
    parameters = scope.to_parameters() | {"limit": _CANDIDATE_COUNT}
    passages = defaultdict(list)
    for row in scan_reviews(transaction, "report.select_passages", selected.items(), **parameters):
        passages[(row.source, row.product), row.topic, row.sentiment].append(row)
    quotes: dict[ProductKey, list[Quote]] = {key: [] for key in requests}
    for key, product_requests in requests.items():
        rankings = [passages[key, topic, sentiment] for topic, sentiment, *_ in product_requests]
        for row in filter(None, chain.from_iterable(zip_longest(*rankings))):
            _add_quote(quotes[key], Quote.model_validate(row, from_attributes=True))
    unquoted = [(key, True) for key in requests if len(quotes[key]) < 2]
    for row in scan_reviews(transaction, "report.select_openings", unquoted, **parameters):
        _add_quote(quotes[row.source, row.product], Quote.model_validate(row, from_attributes=True))
    return quotes


def shorten_passage(passage: str) -> str:
    """Return `passage` on one line, and truncated with an ellipsis if it is long."""
    return truncate_text(passage, _MAX_PASSAGE_LENGTH)


def _add_quote(quotes: list[Quote], quote: Quote) -> None:
    passage = shorten_passage(quote.passage)
    is_new = all(
        other.review_id != quote.review_id and other.passage.casefold() != passage.casefold()
        for other in quotes
    )
    if is_new and passage and len(quotes) < QUOTE_COUNT:
        quotes.append(quote.model_copy(update={"passage": passage}))
