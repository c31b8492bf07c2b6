"""Loads what a flow will need while the temporary Prefect server starts.

This module is imported before that server is started, so it defers its own slow imports.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import TYPE_CHECKING

from nightscore.errors import NightscoreError
from nightscore.settings import Settings
from nightscore.tasks.scoring.model_client import ModelProcess

if TYPE_CHECKING:
    from nightscore.sql.database import Database

_model: ContextVar[ModelProcess | None] = ContextVar("model_process", default=None)


@contextmanager
def open_model_process(settings: Settings) -> Iterator[ModelProcess]:
    """Yield the model process of the enclosing block, or a new one that starts on first use."""
    if model := _model.get():
        yield model
        return
    with ModelProcess(settings.device) as model, _model.set(model):
        yield model


def preload_model(settings: Settings, model: ModelProcess) -> None:
    """Start the model process in the background, if scoring runs on this machine."""
    if not (settings.dask_address or settings.use_gpu_pool):
        model.start()


def preload_nightly(database: Database, paths: Sequence[str], model: ModelProcess) -> None:
    """Load what a nightly run on `paths` needs, with the validator and the model if it has rows."""
    from nightscore.tasks.ingest.lookahead import has_rows_to_validate
    from nightscore.tasks.registry import install_starter_if_new

    # The flow meets the same error, and retries or reports it.
    with suppress(NightscoreError):
        if has_rows_to_validate(database, paths):
            from nightscore.tasks.ingest.validation.suite import Suite

            preload_model(database.settings, model)
            Suite([])
        install_starter_if_new(database)
    import_module("nightscore.flows.nightly")
