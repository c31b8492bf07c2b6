"""The cleaning step that ingest, training and scoring share.

Every pattern runs in RE2, so its running time is linear in the length of any input.
"""

import html
import re
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

type Texts = Sequence[str] | pa.Array | pa.ChunkedArray

# Only HTML element names match, so that "<3", "2 > 1" and "<sigh>" reach the model.
_HTML_ELEMENTS = (
    "a|abbr|article|b|big|blockquote|body|br|center|cite|code|dd|del|div|dl|dt|em|figure|font|"
    "footer|h[1-6]|head|header|hr|html|i|iframe|img|input|ins|label|li|link|meta|o:p|ol|p|pre|s|"
    "script|section|small|span|strike|strong|style|sub|sup|table|tbody|td|th|thead|title|tr|u|ul"
)
# Attributes need an "=", which distinguishes <a href=x> from "<a total waste>". Comment and
# script bodies stop at "<", or an unclosed one would be rescanned from every opening tag.
_HTML = (
    r"(?i)<!--[^<]*?-->|<script[^<>]*>[^<]*</script>|<style[^<>]*>[^<]*</style>|<!doctype[^<>]*>"
    rf"|</?(?:{_HTML_ELEMENTS})(?:\s[^<>=]*=[^<>]*)?\s*/?>"
)
_BBCODE = r"(?i)\[/?(?:b|i|u|h[1-6]|list|olist|quote|spoiler|strike|url|\*)(?:=[^\[\]]*)?\]"
# A link is ASCII and ends at a comma: in a script without spaces, the next word is adjacent.
_LINK = r"(?i)(?:https?://|\bwww\.)[!#-&*+\--;=?-Z_a-z~]*[a-z0-9/=_]"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x{9f}\x{200b}\x{2028}\x{2029}\x{fffd}]"
_INVISIBLE = r"[\x{ad}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}-\x{2069}\x{feff}]"
# A checklist review lists every option, and only the ticked ones are its author's opinion.
_UNTICKED_BOXES = "☐🔲"
CHECKBOXES = f"{_UNTICKED_BOXES}☑☒✅✔✓🗹"
UNTICKED_OPTION = rf"[{_UNTICKED_BOXES}][^{CHECKBOXES}<\[\n]{{0,120}}"
_MAY_HAVE_MARKUP = rf"[<&\[{_UNTICKED_BOXES}]|://|[wW]{{3}}\.|{_CONTROL}|{_INVISIBLE}"
# html.unescape alone would also turn "pros&notes" into "pros¬es".
_ENTITY = re.compile(r"&(?:#\d{1,7};?|#[xX][0-9a-fA-F]{1,6};?|\w{2,31};|(?:amp|lt|gt|quot|nbsp))")
_SURROGATE = re.compile("[\ud800-\udfff]")


def to_string_array(texts: Texts) -> pa.Array:
    """Return the texts as one Arrow string array, with "" for null."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.cast(pa.string()).combine_chunks()
    elif not isinstance(texts, pa.Array):
        try:
            texts = pa.array(texts, pa.string())
        except UnicodeEncodeError:
            texts = pa.array([_SURROGATE.sub(" ", text or "") for text in texts], pa.string())
        return to_string_array(texts)
    return texts.cast(pa.string()).fill_null("")


def clean_texts(texts: Texts, *, keep_unticked_options: bool = False) -> pa.Array:
    """Remove markup, links, control characters and unticked options, and decode entities.

    The result is "" where no letter, digit, symbol or punctuation mark is left.
    """

    written = to_string_array(texts)
    # The most frequent tag is replaced first, so that most texts skip the slow patterns.
    cleaned = pc.replace_substring(written, "<br />", " ")
    if (has_markup := pc.match_substring_regex(cleaned, _MAY_HAVE_MARKUP)).true_count:
        marked = written.filter(has_markup)
        if not keep_unticked_options:
            marked = _replace_matches(marked, UNTICKED_OPTION, " ")
        marked = _remove_markup(pc.replace_substring(marked, "<br />", " "))
        cleaned = pc.replace_with_mask(cleaned, has_markup, marked)
    has_content = pc.match_substring_regex(cleaned, r"[^\pZ\pM\p{Cc}\p{Cf}]")
    return pc.if_else(has_content, pc.utf8_trim_whitespace(cleaned), "")


def transform_where(
    texts: pa.Array, mask: pa.Array, transform: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Apply `transform` to the rows in `mask` only. Matching is much faster than replacing."""
    if not mask.true_count:
        return texts
    return pc.replace_with_mask(texts, mask, transform(texts.filter(mask)))


def _replace_matches(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    replace = partial(pc.replace_substring_regex, pattern=pattern, replacement=replacement)
    return transform_where(texts, pc.match_substring_regex(texts, pattern), replace)


def _remove_markup(texts: pa.Array) -> pa.Array:
    # Twice, since exports often escape text that was already escaped.
    for _ in range(2):
        texts = transform_where(
            texts, pc.match_substring_regex(texts, r"&[#a-zA-Z]"), _decode_entities
        )
    texts = pc.replace_substring_regex(texts, _INVISIBLE, "")
    removed_pattern = "|".join(f"(?:{pattern})" for pattern in (_HTML, _BBCODE, _LINK, _CONTROL))
    return pc.replace_substring_regex(texts, removed_pattern, " ")


def _decode_entities(texts: pa.Array) -> pa.Array:
    decoded = [
        _ENTITY.sub(lambda match: html.unescape(match[0]), text) for text in texts.to_pylist()
    ]
    return pa.array(decoded, pa.string())
