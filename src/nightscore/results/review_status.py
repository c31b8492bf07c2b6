"""The values of `review_scores.status`. Imported by `--help`, so it has no dependencies."""

from typing import Literal

# A plain assignment, because Typer does not resolve `type` aliases.
ReviewStatus = Literal["scored", "pending", "no_text", "unsupported_language", "failed"]
