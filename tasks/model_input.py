"""The text that the model reads for a review, and the columns derived from its cleaned form."""

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.models.text.cleaning import clean_texts
from nightscore.tasks.split_hash import compute_split_hashes

_RATING_ONLY_TITLE = (
    r"(?i)^\s*(?:(?:one|two|three|four|five|[0-5](?:[.,]\d)?)[ -]?stars?|[★☆⭐]+)[.!\s]*$"
)


def get_model_text(reviews: pa.Table) -> pa.Array:
    """Return each review's informative title and text, joined. The model cleans them itself."""
    title, text = _get_informative_title(reviews), reviews["text"]
    title_and_text = pc.binary_join_element_wise(title, text, ". ")
    return pc.coalesce(title_and_text, text, title, "").combine_chunks()


def clean_rows(rows: pa.Table) -> pa.Table:
    """Append `has_text` and `split_hash`, from the cleaned text or else the cleaned title."""
    text = clean_texts(rows["text"])
    content = pc.if_else(pc.equal(text, ""), clean_texts(_get_informative_title(rows)), text)
    rows = rows.append_column("has_text", pc.not_equal(content, ""))
    return rows.append_column("split_hash", compute_split_hashes(content))


def _get_informative_title(reviews: pa.Table) -> pa.ChunkedArray:
    """Return the titles, with null where one only repeats the rating, the product or the text."""
    title = reviews["title"]
    is_redundant = pc.or_kleene(
        pc.or_kleene(
            pc.match_substring_regex(title, _RATING_ONLY_TITLE), pc.equal(title, reviews["text"])
        ),
        pc.equal(pc.utf8_lower(title), pc.utf8_lower(reviews["product"])),
    )
    return pc.if_else(is_redundant.fill_null(False), None, title)


def get_effective_labels(rows: pa.Table) -> pa.ChunkedArray:
    """Return each row's explicit label, or else the label that its rating implies."""
    return pc.coalesce(rows["label"], rows["star_label"])
