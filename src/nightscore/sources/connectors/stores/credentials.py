"""Reads a store's private key from the environment, and signs tokens with it."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

import jwt

from nightscore.errors import InputError

# App Store Connect refuses a token that expires more than 20 minutes ahead.
_TOKEN_LIFETIME_SECONDS = 600
_CLOCK_SKEW_SECONDS = 30


def read_key(variable: str) -> str:
    """Return the PEM or JSON text in the environment `variable`, or in the file that it names."""
    if not (value := os.environ.get(variable, "").strip()):
        raise InputError(
            f"The environment variable {variable} is not set. "
            "Set it to the path of the key file, or to the file's content."
        )
    if value.startswith(("{", "-----")):
        return value
    try:
        return Path(value).expanduser().read_text("utf-8-sig", errors="replace")
    except OSError as error:
        # The value is not quoted, because it could be a key in another format.
        raise InputError(
            f"{variable} holds neither a key nor the path of a readable file ({error.strerror})."
        ) from None


def sign_token(
    claims: Mapping[str, str], key: str, *, algorithm: str, key_id: str | None, variable: str
) -> str:
    """Return a short-lived JWT with `claims`, signed with the PEM `key` from `variable`."""
    issued_at = int(time.time()) - _CLOCK_SKEW_SECONDS
    try:
        return jwt.encode(
            {**claims, "iat": issued_at, "exp": issued_at + _TOKEN_LIFETIME_SECONDS},
            # A key in a one-line setting has escaped line breaks.
            jwt.Key.load(key.replace("\\n", "\n"), algorithm),
            algorithm,
            {"kid": key_id} if key_id else None,
        )
    except jwt.PyJWTError, ValueError, TypeError, AttributeError:
        raise InputError(
            f"{variable} does not hold a private key for {algorithm}. "
            "Use the key file as the store issued it."
        ) from None
