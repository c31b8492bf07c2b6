"""The signature under which a table's layout is stored.

Signatures are stored in the database, so their computation is part of its format.
"""

import hashlib
from collections.abc import Iterable

from nightscore.sources.inference.column_aliases import has_signature_alias, is_signature_column
from nightscore.sources.inference.column_profile import (
    Samples,
    has_min_match_ratio,
    is_date,
    is_number,
)
from nightscore.sources.inference.labels import normalize_label
from nightscore.sources.raw_table import LIST_SUFFIX, RawTable
from nightscore.sources.vocabulary.folding import get_name_key

# Fixed, unlike the vocabulary of labels.
_SIGNATURE_LABELS = {
    *("positive", "pos", "yes", "y", "true", "t", "recommended", "recommend", "liked", "like"),
    *("good", "fresh", "thumbs up", "very positive", "positivo", "positif", "positiv", "👍"),
    *("negative", "neg", "no", "n", "false", "f", "not recommended", "disliked", "dislike", "bad"),
    *("rotten", "thumbs down", "very negative", "negativo", "négatif", "negatif", "negativ", "👎"),
    *("neutral", "neu", "mixed", "unsup", "unlabelled", "unlabeled", "unknown", "neutro", "neutre"),
    "netral",
}


def compute_signature(column_names: Iterable[str]) -> str:
    """Hash `column_names`, ignoring their order, letter case and punctuation."""
    # An unnamed column has its position as its name, and is excluded.
    names = (name for name in column_names if not (name.isdecimal() or name.endswith(LIST_SUFFIX)))
    keys = sorted(set(map(get_name_key, names)) - {""})
    return hashlib.sha256("\n".join(keys).encode()).hexdigest()[:32]


def compute_table_signature(table: RawTable, samples: Samples) -> str:
    """Return the signature of `table`, given a sample of each of its columns."""
    if not table.has_header:
        return compute_headerless_signature(samples)
    if not table.has_fixed_columns and any(has_signature_alias(name, "text") for name in samples):
        # Optional JSON keys would give every file a new signature.
        return compute_signature(filter(is_signature_column, samples))
    return compute_signature(samples)


def compute_headerless_signature(samples: Samples) -> str:
    """Hash the position and value type of each column, so that swapped columns do not match."""

    def is_typed(cell: str) -> bool:
        return is_number(cell) or normalize_label(cell) in _SIGNATURE_LABELS or is_date(cell)

    return compute_signature(
        f"{name} {has_min_match_ratio(values, is_typed, 0.9)}" for name, values in samples.items()
    )
