"""The interface between one store's API and the paging that all stores share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field

from nightscore.sources.connectors.stores.config import StoreConfig
from nightscore.sources.http_client import HttpClient

# What indexing, converting or validating JSON of an unexpected shape raises.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class Review(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """One review. The names are those of `REVIEW_SCHEMA`, and a rating is from 1 to 5."""

    # Set by `Store.build_page`.
    external_id: str = ""
    text: str | None
    title: str | None = None
    author: str | None = None
    reviewed_at: AwareDatetime | None
    updated_at: AwareDatetime | None = None
    rating: float | None = Field(default=None, ge=1, le=5)
    label: bool | None = None
    country: str | None = None
    app_version: str | None = None
    language: str | None = None
    # Only values that stay constant, because each change is stored as a version of the review.
    metadata: dict[str, bool | int | str | None] = {}

    @property
    def sort_time(self) -> AwareDatetime | None:
        """The time by which the store sorts its reviews."""
        return self.updated_at or self.reviewed_at


class MalformedEntry(NamedTuple):
    """An entry that is not a valid review. Erasure finds it by its id and author."""

    raw: str
    external_id: str | None
    author: str | None


@dataclass(frozen=True)
class Page:
    """One response: its reviews, newest first, and the entries that are invalid."""

    reviews: list[Review]
    malformed_entries: list[MalformedEntry]
    next_cursor: str | None

    @property
    def sort_times(self) -> list[AwareDatetime]:
        """The sort time of each review that has one, in the store's order."""
        return [review.sort_time for review in self.reviews if review.sort_time]


class Scan(BaseModel):
    """A pass over a stream from its newest review to `stop_at`. The field names are stored.

    Attributes:
        cursor: The next page to read, or None for the first.
        stop_at: The scan ends with the first page that is older, or at the end if this is None.
        previous_newest_at: The newest sort time that was known when the scan began.
        previous_read_at: When the scan before this one began.
    """

    cursor: str | None = None
    stop_at: AwareDatetime | None
    previous_newest_at: AwareDatetime | None
    previous_read_at: AwareDatetime | None


class Store(ABC):
    """The API of one store, which lists one or more streams of reviews, newest first."""

    default_base_url: ClassVar[str]
    # The nested keys, separated by dots, of an entry's id and author.
    id_path: ClassVar[str]
    author_path: ClassVar[str]
    # How far a scan reads past the newest known review. Moderation publishes reviews late.
    overlap: ClassVar[timedelta] = timedelta(days=2)
    # How often a scan reads to the end, for later publications and for edits with no new date.
    full_scan_interval: ClassVar[timedelta | None] = timedelta(days=7)

    def __init__(self, config: StoreConfig, client: HttpClient) -> None:
        self.config = config
        self.client = client
        self._base_url = (config.base_url or self.default_base_url).rstrip("/")

    @property
    def streams(self) -> list[str]:
        """The names of the separately paged lists. A store with one list leaves it unnamed."""
        return [""]

    @abstractmethod
    def fetch_page(self, stream: str, cursor: str | None) -> Page:
        """Return the page at `cursor`, or the first page if it is None."""

    def build_page(
        self, entries: Iterable[Any], parse_entry: Callable[[Any], Review], next_cursor: str | None
    ) -> Page:
        """Return the page of `entries`. An entry that `parse_entry` fails on affects no other."""
        reviews, malformed_entries = [], []
        for entry in entries:
            identity = {
                "external_id": _get_nested_text(entry, self.id_path),
                "author": _get_nested_text(entry, self.author_path),
            }
            with suppress(*SHAPE_ERRORS):
                if identity["external_id"]:
                    reviews.append(parse_entry(entry).model_copy(update=identity))
                    continue
            raw = json.dumps(entry, ensure_ascii=False)
            malformed_entries.append(MalformedEntry(raw, **identity))
        return Page(reviews, malformed_entries, next_cursor)

    def describe_gap(self, stream: str, scan: Scan, last_cursor: str | None, page: Page) -> str:
        """Return a note if the store no longer lists reviews that the finished `scan` needed."""
        return ""

    def describe_refusal(self, status: int) -> str:
        """Return what to check after the HTTP `status`, which is not a temporary failure."""
        return f"Check that {self.config.app!r} is the id of the app."


def _get_nested_text(value: Any, path: str) -> str | None:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | int) else None
