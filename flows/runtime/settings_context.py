"""Passes settings to a flow. They cannot be parameters, which the Prefect server stores."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nightscore.settings import Settings, load_settings

_settings: ContextVar[Settings | None] = ContextVar("flow_settings", default=None)


@contextmanager
def use_flow_settings(settings: Settings) -> Iterator[None]:
    """Give `settings` to the flows that the block calls in this process."""
    with _settings.set(settings):
        yield


def get_flow_settings() -> Settings:
    """Return the caller's settings. A flow that a worker started loads those of its process."""
    return _settings.get() or load_settings()
