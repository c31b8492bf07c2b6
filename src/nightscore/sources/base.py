"""The interface between a source of reviews and the loader.

Only the standard library is imported at run time, because most nightly runs read nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from pydantic import JsonValue

    from nightscore.sources.inference.layout import Layout, LayoutLookup
    from nightscore.sources.schema import Chunk

# What a source carries from one extraction to the next, such as a cursor. Empty at first.
type SourceState = Mapping[str, JsonValue]


@dataclass(frozen=True)
class Extract:
    """The reviews that one extraction has read.

    Attributes:
        batches: The reviews. They are iterated while other loads wait, so they must come from
            memory or a `Spool`, never from the source itself.
        layout: How the input's columns were interpreted, if that had to be inferred.
        notes: Messages for the user, without review text. Complete once `batches` is exhausted.
        next_state: The state to save in the transaction that stores the reviews.
        has_stable_ids: Whether the ids are keys in the source system. If so, a load is not
            refused for having mostly edits or mostly rejects, as a misread file is.
        prefix_digests: The digests of the input's earlier contents that this one starts with.
    """

    batches: Iterable[Chunk]
    layout: Layout | None = None
    notes: list[str] = field(default_factory=list)
    next_state: SourceState = field(default_factory=dict)
    has_stable_ids: bool = False
    prefix_digests: list[str] = field(default_factory=list)


class Source(Protocol):
    """A file, DataFrame, query or service that supplies reviews."""

    @property
    def name(self) -> str:
        """The name of the source's loads. It is stored and shown, so it must hold no secret."""

    @property
    def digest(self) -> str | None:
        """A hash of the content, or None if the content is not known before extraction.

        Content that was already loaded with the same options is not extracted again.
        """

    def extract(self, state: SourceState, layout_lookup: LayoutLookup) -> Extract | None:
        """Read the reviews that follow `state`, or return None if there are none.

        This runs without the loading lock and must not modify the source. It is called again if
        a concurrent load changes the state or the layout first.
        """
