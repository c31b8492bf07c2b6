"""Normalizes words, so that they match in any letter case and with or without accents."""

import re
import unicodedata
from functools import lru_cache

MAX_NAME_LENGTH = 200
# Variants of a letter that Unicode decomposition does not unify.
_LETTER_VARIANTS = str.maketrans("ıđłøيىكة", "idloییکه")


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Return `name` as lower-case words: `reviewText` and `Review_Text` give "review text".

    Stored signatures depend on the result.
    """
    decomposed = unicodedata.normalize("NFKD", name[:MAX_NAME_LENGTH])
    unaccented = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def get_name_key(name: str) -> str:
    """Return the key by which column names are compared: the normalized name without spaces."""
    return normalize_name(name).replace(" ", "")


def fold_words(text: str) -> str:
    """Return `normalize_name(text)` with letter variants unified and Hangul syllables composed."""
    return unicodedata.normalize("NFC", normalize_name(text)).translate(_LETTER_VARIANTS)
