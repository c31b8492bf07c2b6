"""Reviews from a local file, a remote file or a DataFrame."""

from dataclasses import dataclass

from nightscore.sources.base import Extract, SourceState
from nightscore.sources.files.inputs import Input
from nightscore.sources.inference.layout import LayoutLookup
from nightscore.sources.options import ReadOptions


@dataclass(frozen=True)
class FileSource:
    """An `Input`, which has fixed content and no state, and is read whole."""

    input: Input
    options: ReadOptions

    @property
    def name(self) -> str:
        """The input's path, or its URL without secrets."""
        return self.input.name

    @property
    def digest(self) -> str:
        """The hex SHA-256 of the input's content."""
        return self.input.digest

    def extract(self, state: SourceState, layout_lookup: LayoutLookup) -> Extract:
        """Parse and spool the input, and infer its layout."""
        # Imports pyarrow, which an input that is already loaded does not need.
        from nightscore.sources.reader import open_reviews

        reader = open_reviews(self.input, self.options, layout_lookup=layout_lookup)
        return Extract(reader.iter_chunks(), reader.layout, reader.notes)
