"""The definition of a store source. Nothing in it is a secret."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel

from nightscore.errors import InputError
from nightscore.formatting import format_flag
from nightscore.redaction import has_secret, redact_url

type StoreKind = Literal["app_store", "app_store_connect", "google_play", "steam"]


@dataclass(frozen=True)
class _KindRules:
    title: str
    app_pattern: str
    app_example: str
    required_options: tuple[str, ...] = ()
    optional_options: tuple[str, ...] = ()


# The id in an App Store link has the prefix "id".
_RULES: dict[StoreKind, _KindRules] = {
    "app_store": _KindRules("App Store", r"(?:id)?(\d+)", "284882215", (), ("countries",)),
    "app_store_connect": _KindRules(
        "App Store Connect",
        r"(?:id)?(\d+)",
        "284882215",
        ("key_variable", "key_id"),
        ("issuer_id",),
    ),
    "google_play": _KindRules(
        "Google Play", r"(\w+(?:\.\w+)+)", "com.example.app", ("key_variable",)
    ),
    "steam": _KindRules("Steam", r"(\d+)", "620"),
}


class StoreConfig(BaseModel, frozen=True):
    """Which app to read from which store. The field names are stored."""

    kind: StoreKind
    app: str
    countries: list[str] | None = None
    key_variable: str | None = None
    key_id: str | None = None
    issuer_id: str | None = None
    base_url: str | None = None

    @property
    def title(self) -> str:
        """The store and the app, as the name of a load."""
        return f"{_RULES[self.kind].title} {self.app}"


def validate_variable_name(option: str, name: str) -> None:
    """Raise `InputError` unless `name`, the value of `option`, can name a variable."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        # The value is not quoted, because it could be the secret itself.
        raise InputError(
            f"{format_flag(option)} takes the name of an environment variable, such as "
            f"SHOP_{option.removesuffix('_variable').upper()}. Its value is never stored."
        )


def create_store_config(
    kind: StoreKind,
    app: str | int,
    *,
    countries: str | Iterable[str] | None,
    base_url: str | None,
    **key_options: str | None,
) -> StoreConfig:
    """Validate the user's options for a store, and return them in normalized form."""
    rules, flag = _RULES[kind], format_flag(kind)
    if not (app_match := re.fullmatch(rules.app_pattern, str(app).strip(), re.ASCII)):
        raise InputError(
            f"{flag} takes an id such as {rules.app_example}. Received {redact_url(str(app))!r}."
        )
    for option, value in (key_options | {"countries": countries}).items():
        if option in rules.required_options and not value:
            raise InputError(f"{flag} requires {format_flag(option)}.")
        if value and option not in rules.required_options + rules.optional_options:
            raise InputError(f"{format_flag(option)} does not apply to {flag}.")
    if key_variable := key_options["key_variable"]:
        validate_variable_name("key_variable", key_variable)
    for option in ("key_id", "issuer_id"):
        if not re.fullmatch(r"[\w-]{0,64}", key_options[option] or ""):
            raise InputError(
                f"{format_flag(option)} takes the id that App Store Connect shows with the key, "
                "not the key itself."
            )
    if base_url:
        _validate_base_url(base_url)
    return StoreConfig(
        kind=kind,
        app=app_match[1],
        countries=_parse_countries(countries or "us") if kind == "app_store" else None,
        base_url=base_url or None,
        **key_options,
    )


def _parse_countries(countries: str | Iterable[str]) -> list[str]:
    import pycountry

    text = countries if isinstance(countries, str) else ",".join(countries)
    codes = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    # Apple uses the user-assigned code XK for Kosovo.
    unknown = [code for code in codes if code != "xk" and not pycountry.countries.get(alpha_2=code)]
    if unknown or not codes:
        raise InputError(
            "--countries takes two-letter ISO 3166 codes, such as us,gb,fr. "
            f"Received {','.join(unknown) or text!r}."
        )
    return codes


def _validate_base_url(url: str) -> None:
    is_plain = not has_secret(url) and redact_url(url) == url
    if not (is_plain and re.match("https?://", url) and urlsplit(url).hostname):
        raise InputError(
            "--base-url takes an http:// or https:// URL with no credentials and no query. "
            f"Received the URL for {redact_url(url)!r}."
        )
