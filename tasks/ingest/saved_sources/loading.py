"""Loads a saved source of any kind. Connectors are imported only for the kinds in use."""

import os
from collections.abc import Callable

from nightscore.errors import InputError
from nightscore.redaction import mask_secrets
from nightscore.results.ingest import LoadResult
from nightscore.sources.connectors.stores.config import StoreConfig
from nightscore.tasks.ingest.loader import load_source
from nightscore.tasks.ingest.options import LoadContext
from nightscore.tasks.ingest.saved_sources.definitions import SECRET_URL_HINT, SourceDefinition
from nightscore.tasks.ingest.saved_sources.state import QueryCursorStore, SavedStateStore


def load_saved_source(
    context: LoadContext,
    definition: SourceDefinition,
    load_paths: Callable[[list[str]], list[LoadResult]],
) -> list[LoadResult]:
    """Read what is new in a saved source. `load_paths` loads files with the source's options."""
    match definition.kind:
        case "paths":
            paths = definition.paths or []
            return [*load_paths(paths), *_warn_of_saved_secrets(definition.name, paths)]
        case "url":
            return load_paths([_read_url(definition.url_variable or "")])
        case "query":
            return [_load_query(context, definition)]
        case kind:
            return _load_store(context, definition, StoreConfig(kind=kind, **definition.config))


def _warn_of_saved_secrets(name: str, paths: list[str]) -> list[LoadResult]:
    """Return a result with a note if a secret is among `paths`, as schema 0005 permitted."""
    if all(mask_secrets(path) == path for path in paths):
        return []
    note = f"A saved URL may contain a password or token. Add the source again. {SECRET_URL_HINT}"
    return [LoadResult(name=name, source=name, notes=[note])]


def _read_url(variable: str) -> str:
    url = os.environ.get(variable, "").strip()
    # Anything else would be quoted in an error as a missing file, and could be a bare token.
    if "://" not in url:
        raise InputError(f"The environment variable {variable} must be set to a URL.")
    return url


def _load_query(context: LoadContext, definition: SourceDefinition) -> LoadResult:
    from nightscore.sources.connectors.sql_query import QuerySource

    assert definition.query and definition.url_variable
    source = QuerySource(
        f"query {definition.name}",
        definition.query,
        definition.url_variable,
        definition.cursor_column,
        definition.options.reading,
    )
    state_store = QueryCursorStore(context.database, definition)
    return load_source(context, source, definition.options, state_store)


def _load_store(
    context: LoadContext, definition: SourceDefinition, config: StoreConfig
) -> list[LoadResult]:
    """Load each segment of a store, and return a further result for each stream that failed."""
    from nightscore.sources.connectors.stores.source import open_store_source

    # A store's id identifies its review, even after the author has changed their name.
    options = definition.options.model_copy(update={"overwrite": True})
    constants = options.reading.constant or {}
    state_store = SavedStateStore(context.database, definition)
    results = []
    with open_store_source(config, constants) as source:
        while True:
            result = load_source(context, source, options, state_store)
            segment = source.segment
            if not segment.needs_load:
                with context.database.transaction() as transaction:
                    state_store.save_state(transaction, segment.next_state)
                result = result.model_copy(update={"notes": segment.notes})
            if result.read or result.notes:
                results.append(result.model_copy(update={"gaps": segment.gaps}))
            if not segment.has_more or state_store.is_obsolete:
                break
    # These are not raised, because the requests have been retried already.
    return results + [
        LoadResult(
            name=f"{source.name} {stream}".strip(),
            source=options.source,
            problem=str(error),
            is_bad_input=isinstance(error, InputError),
        )
        for stream, error in source.errors.items()
    ]
