"""The hash that assigns a review to the train, validation or holdout split.

It is stored with each review, so a change needs a migration. It must be equal for all spellings
that a tokenizer merges, or a model would train on a variant of a held-out text.
"""

import string
import zlib
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.models.text.cleaning import transform_where
from nightscore.tasks.stored_hashes import iter_encoded

_LOWER_CASE_TABLE = bytes(range(256)).lower()
_IGNORED_BYTES = (string.punctuation + string.whitespace).encode()
# Removed before normalisation, which would turn U+00B4 into a space and a combining accent.
_APOSTROPHES = r"[\x{b4}\x{2bc}]"
# Punctuation, spaces, invisible characters, the dot of U+0130, variation selectors and skin tones.
# ASCII ones are left to `bytes.translate`, which is faster.
_IGNORED_CHARACTERS = (
    r"(?:[^\PP\x00-\x7f]|[^\PZ ]|[\p{Cc}\p{Cf}\x{307}\x{fe00}-\x{fe0f}\x{1f3fb}-\x{1f3ff}])+"
)


def compute_split_hashes(cleaned_texts: pa.Array) -> pa.Array:
    """Return the CRC-32 of each text in NFKD and lower case, without punctuation and spaces."""
    is_unicode = pc.invert(pc.string_is_ascii(cleaned_texts))
    normalized = iter_encoded(_normalize_unicode(cleaned_texts.filter(is_unicode)))
    texts = (
        next(normalized) if is_normalized else text
        for text, is_normalized in zip(
            iter_encoded(cleaned_texts), np.asarray(is_unicode).tolist(), strict=True
        )
    )
    hashes = [zlib.crc32(text.translate(_LOWER_CASE_TABLE, _IGNORED_BYTES)) for text in texts]
    return pa.array(hashes, pa.int64())


def _normalize_unicode(texts: pa.Array) -> pa.Array:
    # Matching is much faster than replacing, and these characters are rare.
    remove = partial(pc.replace_substring_regex, pattern=_APOSTROPHES, replacement="")
    texts = transform_where(texts, pc.match_substring_regex(texts, _APOSTROPHES), remove)
    texts = pc.utf8_normalize(texts, "NFKD")
    # Through upper case, so that both forms of sigma, and of the Turkish i, are equal.
    texts = pc.utf8_lower(pc.utf8_upper(texts))
    return pc.replace_substring_regex(texts, _IGNORED_CHARACTERS, "")
