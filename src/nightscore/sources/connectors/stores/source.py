"""Pages through a store incrementally, in segments that are stored one by one.

Each run begins a scan at the newest review of every stream, and then resumes the scans that
earlier runs left unfinished. A failure therefore loses no page that was read, and a long first
import does not delay new reviews.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime, BaseModel

from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.sources.base import Extract, SourceState
from nightscore.sources.connectors.stores.app_store_connect import AppStoreConnect
from nightscore.sources.connectors.stores.app_store_feed import AppStoreFeed
from nightscore.sources.connectors.stores.base import (
    SHAPE_ERRORS,
    MalformedEntry,
    Page,
    Review,
    Scan,
    Store,
)
from nightscore.sources.connectors.stores.config import StoreConfig, StoreKind
from nightscore.sources.connectors.stores.google_play import GooglePlay
from nightscore.sources.connectors.stores.steam import Steam
from nightscore.sources.http_client import HttpClient, HttpStatusError
from nightscore.sources.inference.layout import LayoutLookup

SEGMENT_ROW_COUNT = 20_000
# Bounds the time for which one store delays a night's scoring.
MAX_READ_DURATION = timedelta(minutes=30)
INACTIVITY_TIMEOUT_SECONDS = 30.0

_STORE_CLASSES: dict[StoreKind, type[Store]] = {
    "app_store": AppStoreFeed,
    "app_store_connect": AppStoreConnect,
    "google_play": GooglePlay,
    "steam": Steam,
}


class _StreamState(BaseModel):
    newest_at: AwareDatetime | None = None
    # The start of the latest run that read the first page, and of the latest full scan.
    read_at: AwareDatetime | None = None
    full_scan_at: AwareDatetime | None = None
    # The unfinished scans, newest first.
    scans: list[Scan] = []


class _StoreState(BaseModel):
    streams: dict[str, _StreamState] = {}
    # A hash of the latest segment's entries.
    digest: str | None = None


@dataclass
class Segment:
    """What one extraction has read.

    Attributes:
        reviews: By id and sort time, because pages overlap when reviews arrive during a scan.
        malformed_entries: The entries that are not valid reviews.
        notes: Messages for the user.
        gaps: The notes on reviews that were missed since an earlier run.
        next_state: The state to save, even if there is nothing to load.
        needs_load: Whether the entries differ from those of the previous segment.
        has_more: Whether this run should extract another segment.
    """

    reviews: dict[tuple[str, datetime | None], Review] = field(default_factory=dict)
    malformed_entries: list[MalformedEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    next_state: SourceState = field(default_factory=dict)
    needs_load: bool = False
    has_more: bool = False

    @property
    def row_count(self) -> int:
        """The number of entries, valid or not."""
        return len(self.reviews) + len(self.malformed_entries)

    def compute_digest(self) -> str:
        """Return the hex SHA-256 of the entries."""
        entries = (list(self.reviews.values()), self.malformed_entries)
        return hashlib.sha256(repr(entries).encode()).hexdigest()


class StoreSource:
    """The `Source` for one run's reading of a store.

    Attributes:
        segment: The latest extraction.
        errors: The failure of each stream that this run has given up on.
    """

    digest = None

    def __init__(self, store: Store, constants: Mapping[str, str]) -> None:
        self.name = store.config.title
        self.segment = Segment()
        self.errors: dict[str, NightscoreError] = {}
        self._store = store
        self._constants = constants
        self._started_at = datetime.now(UTC)
        self._restarted_scans: set[tuple[str, datetime | None]] = set()

    def extract(self, state: SourceState, layout_lookup: LayoutLookup) -> Extract | None:
        """Read the next segment. A failure ends its stream and is recorded in `errors`."""
        store_state = _StoreState.model_validate(state)
        self.segment = segment = Segment()
        self._read_segment(store_state)
        if segment.row_count:
            digest = segment.compute_digest()
            segment.needs_load = digest != store_state.digest
            store_state.digest = digest
        segment.next_state = store_state.model_dump(mode="json")
        if not segment.needs_load:
            return None
        # Imports pyarrow, which a night with nothing new does not need.
        from nightscore.sources.connectors.stores.rows import build_chunk

        reviews = list(segment.reviews.values())
        return Extract(
            [build_chunk(reviews, segment.malformed_entries, self._constants)],
            notes=segment.notes,
            next_state=segment.next_state,
            has_stable_ids=True,
        )

    def _read_segment(self, state: _StoreState) -> None:
        for stream in self._store.streams:
            if stream in self.errors:
                continue
            try:
                for _ in self._iter_pages(stream, state.streams.setdefault(stream, _StreamState())):
                    if self._check_deadline():
                        return
                    if self.segment.row_count >= SEGMENT_ROW_COUNT:
                        self.segment.has_more = True
                        return
            except NightscoreError as error:
                self.errors[stream] = error
                if isinstance(error, TransientError):
                    # The store may be down, so each further stream gets one attempt.
                    self._store.client.is_retry_enabled = False
                if self._check_deadline():
                    return

    def _check_deadline(self) -> bool:
        """Return whether `MAX_READ_DURATION` has passed, and add a note if so."""
        if datetime.now(UTC) - self._started_at <= MAX_READ_DURATION:
            return False
        self.segment.notes.append(
            "The time limit for reading a store was reached. "
            "The next run continues from the same page."
        )
        return True

    def _iter_pages(self, stream: str, state: _StreamState) -> Iterator[None]:
        """Add pages to the segment, and yield after each, when `state` accounts for it."""
        seen_cursors: set[str | None] = set()
        if state.read_at != self._started_at:
            page = self._fetch_page(stream, None)
            if state.read_at is None and not page.reviews:
                self.segment.notes.append(
                    f"The store lists no reviews{stream and f' in {stream}'}. "
                    "If there are some, check the app's id."
                )
            self._begin_scan(state, page)
            self._add_page(stream, state, page, seen_cursors)
            yield
        while state.scans:
            scan = state.scans[0]
            try:
                page = self._fetch_page(stream, scan.cursor)
            except InputError:
                if seen_cursors or (stream, scan.stop_at) in self._restarted_scans:
                    raise
                # A saved cursor may have expired, so the scan starts again.
                page = self._fetch_page(stream, None)
                scan.cursor = None
                self._restarted_scans.add((stream, scan.stop_at))
            self._add_page(stream, state, page, seen_cursors)
            yield

    def _begin_scan(self, state: _StreamState, first_page: Page) -> None:
        now, interval = self._started_at, self._store.full_scan_interval
        is_full_scan_due = (
            interval is not None
            and state.full_scan_at is not None
            and now - state.full_scan_at > interval
            and all(scan.stop_at for scan in state.scans)
        )
        stop_at = None
        if state.newest_at is None or is_full_scan_due:
            state.full_scan_at = now
        else:
            stop_at = state.newest_at - self._store.overlap
        scan = Scan(
            stop_at=stop_at, previous_newest_at=state.newest_at, previous_read_at=state.read_at
        )
        state.scans.insert(0, scan)
        state.read_at = now
        # A time in the future would end later scans too early.
        times = [min(time, now) for time in first_page.sort_times]
        state.newest_at = max(filter(None, [state.newest_at, *times]), default=None)

    def _add_page(
        self, stream: str, state: _StreamState, page: Page, seen_cursors: set[str | None]
    ) -> None:
        """Add the page at the current scan's cursor to the segment, and advance or end the scan."""
        scan = state.scans[0]
        for review in page.reviews:
            self.segment.reviews.setdefault((review.external_id, review.sort_time), review)
        self.segment.malformed_entries += page.malformed_entries
        seen_cursors.add(scan.cursor)
        times = page.sort_times
        has_reached_stop = scan.stop_at and times and times[-1] < scan.stop_at
        # Steam can end a stream by repeating a cursor.
        if page.next_cursor and page.next_cursor not in seen_cursors and not has_reached_stop:
            scan.cursor = page.next_cursor
            return
        if note := self._store.describe_gap(stream, scan, scan.cursor, page):
            self.segment.notes.append(note)
            if scan.previous_read_at:
                self.segment.gaps.append(note)
        del state.scans[0]
        seen_cursors.clear()

    def _fetch_page(self, stream: str, cursor: str | None) -> Page:
        try:
            return self._store.fetch_page(stream, cursor)
        except HttpStatusError as error:
            raise InputError(f"{error} {self._store.describe_refusal(error.status)}") from None
        except SHAPE_ERRORS:
            raise InputError("The response does not have the store's documented form.") from None


@contextmanager
def open_store_source(config: StoreConfig, constants: Mapping[str, str]) -> Iterator[StoreSource]:
    """Yield the source for `config`, whose connections stay open until the block ends."""
    with HttpClient(
        timeout_seconds=INACTIVITY_TIMEOUT_SECONDS,
        # A redirect could name another host, which must not receive a credential.
        follow_redirects=not config.key_variable,
    ) as client:
        yield StoreSource(_STORE_CLASSES[config.kind](config, client), constants)
