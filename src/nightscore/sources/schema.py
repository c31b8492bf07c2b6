"""The standard schema in which every source delivers its reviews."""

import re
from dataclasses import dataclass, field

import pyarrow as pa

from nightscore.sources.fields import FIELDS, DataType
from nightscore.sources.limits import MAX_RAW_BYTES

TIMESTAMP = pa.timestamp("us", "UTC")
_ARROW_TYPES: dict[DataType, pa.DataType] = {
    "string": pa.string(),
    "int64": pa.int64(),
    "float64": pa.float64(),
    "bool": pa.bool_(),
    "timestamp": TIMESTAMP,
}
REVIEW_SCHEMA = pa.schema({column.name: _ARROW_TYPES[column.data_type] for column in FIELDS})

SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def sanitize_text(text: str) -> str:
    """Remove NUL and replace lone surrogates with U+FFFD, because Postgres stores neither."""
    return SURROGATE_PATTERN.sub("\ufffd", text).replace("\0", "")


@dataclass
class MalformedRow:
    """A row that could not be parsed.

    Attributes:
        line: The number of its first line.
        raw: Its text.
        reason: A fixed phrase that is safe to log.
        cells: Its fields, if only their number is wrong. The reader replaces them by the next two.
        external_id: The id that it appears to have.
        author: The author that it appears to have.
    """

    line: int
    raw: str
    reason: str
    cells: list[str] | None = None
    external_id: str | None = None
    author: str | None = None

    def __post_init__(self) -> None:
        truncated = sanitize_text(self.raw[:MAX_RAW_BYTES]).encode()[:MAX_RAW_BYTES]
        self.raw = truncated.decode(errors="ignore")


@dataclass(frozen=True)
class Chunk:
    """Consecutive reviews, and the malformed rows among them.

    Attributes:
        rows: The reviews, in `REVIEW_SCHEMA`.
        malformed: The rows that could not be parsed.
        key_overrides: Columns that replace those of `rows` when keys are computed: the input's own
            values under a constant, and null for a relative date, which differs in every export.
        former_overrides: Columns that replace those of `rows` to give the values that a version 1
            layout produced. A review that is stored or erased under their key keeps that key.
            Empty unless the source has such a layout and it produced other values.
    """

    rows: pa.Table
    malformed: list[MalformedRow] = field(default_factory=list)
    key_overrides: dict[str, pa.Array] = field(default_factory=dict)
    former_overrides: dict[str, pa.Array] = field(default_factory=dict)
