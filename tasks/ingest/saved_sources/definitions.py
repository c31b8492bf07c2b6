"""Validates, saves and lists the definitions in the `saved_sources` table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from nightscore.errors import InputError
from nightscore.formatting import format_flag
from nightscore.redaction import has_secret, mask_secrets
from nightscore.results.sources import SavedSource
from nightscore.sources.connectors.stores.config import (
    StoreKind,
    create_store_config,
    validate_variable_name,
)
from nightscore.sql.database import Database
from nightscore.tasks.ingest.options import LoadOptions

SECRET_URL_HINT = "Put the whole URL in an environment variable, and pass --url-variable NAME."


class SourceDefinition(BaseModel, frozen=True):
    """A saved source. The kind "url" has its URL in `url_variable`, and a store has `config`."""

    name: str
    kind: Literal["paths", "url", "query"] | StoreKind
    paths: list[str] | None = None
    query: str | None = None
    url_variable: str | None = None
    cursor_column: str | None = None
    config: dict[str, Any] = {}
    options: LoadOptions

    def to_result(self) -> SavedSource:
        """Return the definition as users see it, with only the reading options that are set."""
        return SavedSource(
            **self.model_dump(exclude={"paths", "options"}),
            paths=self.paths and [mask_secrets(path) for path in self.paths],
            options=self.options.reading.model_dump(mode="json", exclude_defaults=True),
        )


def create_definition(
    options: LoadOptions,
    *,
    paths: list[str],
    query: str | None,
    url_variable: str | None,
    cursor_column: str | None,
    apps: Mapping[StoreKind, str | int | None],
    countries: str | Iterable[str] | None,
    **store_options: str | None,
) -> SourceDefinition:
    """Validate the arguments of `Client.add_source`. `apps` has the app id given for each store."""
    stores = [kind for kind, app in apps.items() if app is not None]
    origins = {"paths": paths, "--query": query, "--url-variable": url_variable and not query}
    received = [name for name, value in origins.items() if value] + [*map(format_flag, stores)]
    if len(received) != 1:
        raise InputError(
            f"Pass exactly one of {', '.join([*origins, *map(format_flag, apps)])}. "
            f"Received {' and '.join(received) or 'none'}."
        )
    if cursor_column and not query:
        raise InputError("--cursor-column applies only to --query.")
    if stores:
        _validate_store_reading(options)
        config = create_store_config(
            stores[0], apps[stores[0]] or "", countries=countries, **store_options
        )
        return SourceDefinition(
            name=options.source,
            kind=config.kind,
            config=config.model_dump(exclude={"kind"}, exclude_none=True),
            options=options,
        )
    for option, value in (store_options | {"countries": countries}).items():
        if value:
            raise InputError(f"{format_flag(option)} applies only to a store, not {received[0]}.")
    if paths:
        absolute_paths = [_to_absolute_path(path) for path in paths]
        return SourceDefinition(
            name=options.source, kind="paths", paths=absolute_paths, options=options
        )
    if not url_variable:
        raise InputError(
            "--query requires --url-variable, the name of the environment variable that holds "
            "the database URL."
        )
    validate_variable_name("url_variable", url_variable)
    return SourceDefinition(
        name=options.source,
        kind="query" if query else "url",
        query=query or None,
        url_variable=url_variable,
        cursor_column=cursor_column,
        options=options,
    )


def list_definitions(database: Database) -> list[SourceDefinition]:
    """Return the saved sources in order of name."""
    with database.transaction() as transaction:
        return [SourceDefinition(**row) for row in transaction.fetch_rows("sources.list")]


def save_definition(database: Database, definition: SourceDefinition) -> None:
    """Save `definition`, replacing any source of its name and that source's state."""
    with database.transaction() as transaction:
        transaction.execute("sources.save", **definition.model_dump())


def remove_definition(database: Database, name: str) -> None:
    """Delete the saved source `name`. Its reviews are kept."""
    with database.transaction() as transaction:
        if not transaction.execute("sources.delete", name=name).rowcount:
            raise InputError(
                f"No saved source has name={name!r}. `nightscore sources list` shows the names."
            )


def _validate_store_reading(options: LoadOptions) -> None:
    reading = options.reading.model_dump(exclude_defaults=True)
    constants = [f"--constant {name}" for name in reading.pop("constant", {}) if name != "product"]
    if unsupported := [*map(format_flag, reading), *constants]:
        raise InputError(f"{unsupported[0]} does not apply to a store, whose fields are known.")


def _to_absolute_path(path: str) -> str:
    """Return `path` in a form that is safe to store and independent of the working directory."""
    if "://" not in path:
        return str(Path(path).expanduser().absolute())
    if has_secret(path):
        raise InputError(
            f"The URL {mask_secrets(path)} cannot be saved, because *** may be a password or "
            f"token. {SECRET_URL_HINT}"
        )
    return path
