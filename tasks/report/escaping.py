"""Keeps users' text from becoming markup, a link or a mention in Markdown and chat services."""

import re

# Control characters, bidirectional overrides and surrogates.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore between two letters or digits is not emphasis.
_EMPHASIS_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"
_MARKDOWN_SYNTAX = re.compile(rf"[\\`*\[\]<>|~#&$]|{_EMPHASIS_UNDERSCORE}")
_CHAT_SYNTAX = re.compile(rf"[`*\[\]<>|~]|{_EMPHASIS_UNDERSCORE}|#(?!\d)")
_DOMAIN_DOT = re.compile(r"(?<=\w)\.(?=[^\W\d_]{2})")
# Chat services share no escape syntax, so characters are replaced by similar ones.
_SUBSTITUTES = dict(zip("`*[]<>|~_#", "'∗⟦⟧‹›∣∼ˍ♯", strict=True))


def to_single_line(text: str) -> str:
    """Collapse whitespace, and replace each unprintable character with U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def break_domains(text: str) -> str:
    """Replace the dots of domain names, which services link even without a scheme."""
    return _DOMAIN_DOT.sub("․", text)


def escape_markdown(text: str) -> str:
    """Return `text` as one line of Markdown that has no markup, link or mention."""
    line = _break_addresses(to_single_line(text)).replace("www.", "www․")
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line)


def escape_chat(text: str) -> str:
    """Return `text` without the characters that start markup, a link or a mention in a chat."""
    return _CHAT_SYNTAX.sub(lambda match: _SUBSTITUTES[match[0]], _break_addresses(text))


def _break_addresses(text: str) -> str:
    return text.replace("@", "＠").replace("://", ":∕∕")
