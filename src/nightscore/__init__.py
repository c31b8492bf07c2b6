"""Nightly sentiment scores for customer reviews."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nightscore.errors import InputError, NightscoreError, TransientError

if TYPE_CHECKING:
    from nightscore.api.client import Client
    from nightscore.api.prediction import predict
    from nightscore.progress import ProgressUpdate
    from nightscore.settings import Settings

__version__ = "0.1.0"
__all__ = [
    "Client",
    "InputError",
    "NightscoreError",
    "ProgressUpdate",
    "Settings",
    "TransientError",
    "predict",
]

# Imported on first access, so that `import nightscore` and `nightscore --help` stay fast.
_LAZY_EXPORTS = {
    "Client": "nightscore.api.client",
    "ProgressUpdate": "nightscore.progress",
    "Settings": "nightscore.settings",
    "predict": "nightscore.api.prediction",
}

# Without a handler, Python would print the library's warnings to stderr.
logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
