"""The inferred layout of an input, which is stored for later inputs with the same columns."""

from collections.abc import Callable

from pydantic import BaseModel, ConfigDict

LAYOUT_VERSION = 2


class FormerReading(BaseModel):
    """How a version 1 layout read the columns, which determined the keys of its reviews."""

    model_config = ConfigDict(frozen=True)

    columns: dict[str, str]
    # The encoding of files that are not Unicode.
    encoding: str


class Layout(BaseModel):
    """The column mapping and value interpretation of an input. The field names are stored."""

    model_config = ConfigDict(frozen=True)

    signature: str
    # A stored layout without this field has version 1.
    version: int = 1
    # The column of each role. A disabled role is None, and a role with no column is absent.
    columns: dict[str, str | None] = {}
    # The columns that are appended to the text.
    extra_text: list[str] = []
    # An explicit encoding that is not Unicode. It takes precedence over detection.
    encoding: str | None = None
    # The last such encoding that was detected. It applies if detection has low confidence.
    detected_encoding: str | None = None
    dayfirst: bool | None = None
    scale: str | None = None
    # The value of --positive.
    positive: str | None = None
    # The meaning of each normalized label value seen so far.
    labels: dict[str, bool | None] = {}
    # The version 1 layout that this one replaces, if there was one.
    former: FormerReading | None = None
    former_signature: str | None = None


# Returns the stored layout that has the given signature.
type LayoutLookup = Callable[[str], Layout | None]


def get_no_layout(signature: str) -> None:
    """Return None: the `LayoutLookup` of a source that has no stored layouts."""
