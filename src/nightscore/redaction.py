"""The rule that keeps the secrets in URLs out of messages, logs and tables.

Everything in a URL's user information, query and fragment is a secret, except a user name without
a password outside HTTP, and the parameters in `_PUBLIC_PARAMETERS`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlsplit

from nightscore.errors import InputError

_MASK = "***"
_WEB_URL = re.compile(r"[\w+:]*?https?://", re.IGNORECASE)
# A password can contain any character, so this matches from a colon that starts no port to the
# last "@".
_USER_INFO = re.compile(r"(?<=://)(?:[^/:?\[]*:(?!\d+(?:[/?]|$)).*|[^/?]*)@", re.DOTALL)
# fsspec's separator of chained URLs, as opposed to the "::" in an IPv6 address or a password.
_CHAIN_SEPARATOR = re.compile(r"::(?=(?:\w+::)*[a-z][\w+.-]*://)", re.IGNORECASE)
_WEB_SUFFIX = re.compile(r"(?:[?#]|;(?=\w+=)).*", re.DOTALL)
# In other schemes, "?" can be a glob wildcard and "#" part of a file name.
_OTHER_SUFFIX = re.compile(r"[?#][^/]*=.*", re.DOTALL)
_PARAMETER = re.compile(r"[^?#&;]+")
# An allowlist, because a secret can have any name. These select a format, a document or a subset.
_PUBLIC_PARAMETERS = frozenset(
    """
    format fmt type output export download dl raw inline alt accept tqx single header headers
    delimiter sep encoding charset compression id gid sheet range file filename name path ref
    branch rev revision version versionid v view table app appid product source country region
    lang language locale hl gl from to since until start end startdate enddate after before date
    day days month year period page pagesize perpage limit offset count sort sortby order orderby
    fields columns rating stars status usp json csv
    """.split()  # noqa: SIM905
)
_SECRET_DATABASE_PARAMETER = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)


def is_web_url(url: str) -> bool:
    """Return whether `url` is an HTTP or HTTPS URL, after any chained fsspec protocols."""
    return bool(_WEB_URL.match(url))


def split_url_chain(url: str) -> list[str]:
    """Split an fsspec chain such as zip://*.csv::https://host/a.zip into its URLs."""
    return _CHAIN_SEPARATOR.split(url)


def redact_url(url: str) -> str:
    """Return `url` without its user name, password, query and fragment, for use as a name."""
    return _rewrite_url(url, lambda user_info, is_web: "", lambda suffix: "")


def mask_secrets(path: str) -> str:
    """Return a path or URL with each secret replaced by `***`, and otherwise unchanged."""
    if "://" not in path:
        return path
    return _rewrite_url(
        path,
        lambda user_info, is_web: f"{_MASK}@" if is_web or ":" in user_info else user_info,
        lambda suffix: _PARAMETER.sub(_mask_parameter, suffix),
    )


def has_secret(path: str) -> bool:
    """Return whether `path` is a URL that contains a secret.

    Raises:
        InputError: `path` is a malformed URL.
    """
    if "://" not in path:
        return False
    name = redact_url(path)
    try:
        urlsplit(split_url_chain(name)[-1])
    except ValueError:
        raise InputError(
            f"Invalid URL {name!r}. Check the host name, and percent-encode special characters in "
            "the user name and password."
        ) from None
    return mask_secrets(path) != path


def mask_url_secrets(message: str, password: str | None, query: Mapping[str, Iterable[str]]) -> str:
    """Return `message` with the secrets of a database URL replaced by `***`.

    Args:
        message: Text that may quote the URL's parts, such as a driver's error message.
        password: The URL's decoded password.
        query: The URL's decoded query parameters.
    """
    secrets = [
        value
        for name, values in query.items()
        if _SECRET_DATABASE_PARAMETER.search(name)
        for value in values
    ]
    for secret in filter(None, [password, *secrets]):
        message = message.replace(secret, _MASK)
    return message


def _rewrite_url(
    url: str, rewrite_user_info: Callable[[str, bool], str], rewrite_suffix: Callable[[str], str]
) -> str:
    """Rewrite the user information, and the query and fragment, of each URL in a chain."""

    def rewrite_link(link: str) -> str:
        is_web = is_web_url(link)
        link = _USER_INFO.sub(lambda match: rewrite_user_info(match[0], is_web), link, count=1)
        suffix_pattern = _WEB_SUFFIX if is_web else _OTHER_SUFFIX
        return suffix_pattern.sub(lambda match: rewrite_suffix(match[0]), link)

    return "::".join(map(rewrite_link, split_url_chain(url)))


def _mask_parameter(match: re.Match[str]) -> str:
    name, _, value = match[0].partition("=")
    # A value that is itself a URL or a query can hold a secret.
    is_nested = re.search("[=@]|%3[df]|%40", value, re.IGNORECASE)
    is_public = re.sub("[_$-]", "", name).lower() in _PUBLIC_PARAMETERS and not is_nested
    return match[0] if is_public else _MASK
