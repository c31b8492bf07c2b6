"""The results of loading reviews, and the records that loads leave."""

from datetime import datetime

from pydantic import Field

from nightscore.results.base import Result
from nightscore.results.sources import ReadDescription
from nightscore.sentiment import Sentiment, Tone


class RowCounts(Result):
    """The outcome of every input row: `read = new + updated + unchanged + rejected`."""

    read: int = 0
    new: int = 0
    updated: int = 0
    unchanged: int = 0
    rejected: int = 0


class ExpectationResult(Result):
    """The outcome of one expectation over a load. It holds counts only, never row values."""

    expectation: str
    success: bool
    rows: int
    unexpected: int


class LoadResult(RowCounts):
    """The outcome of loading one file, DataFrame, query result or staging table batch."""

    name: str
    source: str
    # The load id that `undo` takes. None if the load failed or had no rows.
    load: int | None = None
    notes: list[str] = Field(default_factory=list)
    # The notes on reviews that a store stopped listing before they were read.
    gaps: list[str] = Field(default_factory=list)
    validation: list[ExpectationResult] = Field(default_factory=list)
    # The error message, if the load failed.
    problem: str | None = None
    is_bad_input: bool = False


class IngestResult(RowCounts):
    """The loads of one run, and the sums of their row counts."""

    loads: list[LoadResult] = Field(default_factory=list)


class PreviewRow(Result):
    """One input row, with the values that a load would store."""

    line: int
    external_id: str | None
    reviewed_at: datetime | None
    product: str | None
    author: str | None
    rating: float | None
    title: str | None
    text: str | None
    label: Sentiment | None
    tone_label: Tone | None
    country: str | None
    app_version: str | None
    language: str | None


class Preview(ReadDescription):
    """The result of a dry run: how one input would be read, and its first rows."""

    name: str
    read: int
    malformed: int
    notes: list[str]
    rows: list[PreviewRow]


class LoadRecord(Result):
    """A stored load. `new` and `updated` accumulate over repeated loads of the same file."""

    load: int
    loaded_at: datetime
    source: str
    name: str
    read: int
    new: int
    updated: int
    rejected: int
    remark: str | None
    notes: list[str]
    validation: list[ExpectationResult]


class Reject(Result):
    """A rejected row that has not been corrected. `text` is truncated to 200 characters."""

    reject_id: int
    source: str
    file: str
    line: int | None
    reason: str
    text: str | None
