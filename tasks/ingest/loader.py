"""Loads any `Source`: extracts without a lock, then stores in one transaction.

A slow source therefore blocks no other load, undo or erasure. In exchange, the state and layouts
that an extraction used are verified before the commit, and it is repeated if they have changed.
"""

import hashlib
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Protocol

from nightscore import __version__
from nightscore.results.ingest import LoadResult
from nightscore.sources.base import Source, SourceState
from nightscore.sources.fields import FIELD_NAMES
from nightscore.sources.inference.layout import Layout
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction
from nightscore.tasks.ingest.layouts import LayoutCache
from nightscore.tasks.ingest.options import LoadContext, LoadOptions, validate_source_name
from nightscore.tasks.ingest.validation.expectations import Expectation, read_user_expectations


class StateStore(Protocol):
    """Persists the state of one source in the nightscore database."""

    def read_state(self) -> SourceState:
        """Return the state to extract from."""

    def save_state(self, transaction: Transaction, next_state: SourceState) -> bool:
        """Save `next_state`, or change nothing and return False if the extract is outdated."""


def load_source(
    context: LoadContext,
    source: Source,
    options: LoadOptions,
    state_store: StateStore | None = None,
) -> LoadResult:
    """Extract the reviews of `source`, and store them and its next state atomically.

    Args:
        context: The database and the run.
        source: The source to extract from.
        options: The source name to store the reviews under, and the conflict policy.
        state_store: Where the state of an incremental source is kept.
    """
    validate_source_name(options.source)
    database = context.database
    expectations = read_user_expectations(database.settings)
    recipe = _compute_recipe(options, expectations) if source.digest else None
    pipeline = None
    # An iteration is repeated only if the load is outdated, as by a concurrent transaction.
    while True:
        layouts = LayoutCache(database, options.source)
        if recipe:
            if result := _find_identical_load(database, source, options, recipe, layouts):
                return result
            context.on_extract()
        state = state_store.read_state() if state_store else {}
        with _preload_validator() if recipe else nullcontext():
            extract = source.extract(state, layouts.get_layout)
        if extract is None:
            return LoadResult(name=source.name, source=options.source)

        # Imports pandas and Great Expectations, which most nightly runs do not need.
        from nightscore.tasks.ingest.store.pipeline import LoadPipeline

        pipeline = pipeline or LoadPipeline(context, source, options, expectations, recipe)
        save_state = partial(_save_state, state_store, extract.next_state)
        if result := pipeline.store_extract(extract, layouts, save_state):
            return result


def _preload_validator() -> AbstractContextManager[None]:
    # Imports pandas here, because importing a package from two threads at once can fail.
    from nightscore.tasks.ingest.validation.preloading import preload_validator

    return preload_validator()


def _save_state(
    state_store: StateStore | None, next_state: SourceState, transaction: Transaction
) -> bool:
    return state_store is None or state_store.save_state(transaction, next_state)


def _compute_recipe(options: LoadOptions, expectations: list[Expectation]) -> str:
    """Return a cache key for everything but the content that determines a load's outcome."""
    settings = f"{__version__} {FIELD_NAMES} {options.model_dump_json()} {expectations}"
    return hashlib.sha256(settings.encode()).hexdigest()


def _find_identical_load(
    database: Database, source: Source, options: LoadOptions, recipe: str, layouts: LayoutCache
) -> LoadResult | None:
    """Return the result of repeating an earlier load with the same digest, recipe and layout."""
    with database.transaction() as transaction:
        load = transaction.fetch_row(
            "loads.find_identical", source=options.source, digest=source.digest, recipe=recipe
        )
    if load is None:
        return None
    layout = Layout.model_validate(load.pop("layout"))
    if layouts.get_layout(layout.signature) != layout:
        return None
    return LoadResult(name=source.name, source=options.source, **load)
