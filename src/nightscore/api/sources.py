"""`Client` methods that manage saved sources."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nightscore.api.arguments import (
    ReadingOption,
)
from nightscore.api.base import BaseClient
from nightscore.api.ingest import Paths, normalize_paths

if TYPE_CHECKING:
    from nightscore.results.sources import SavedSource


class SourceMethods(BaseClient):
    """The methods behind `sources`."""

    def add_source(
        self,
        name: str,
        paths: Paths = (),
        *,
        query: str | None = None,
        url_variable: str | None = None,
        cursor_column: str | None = None,
        app_store: str | int | None = None,
        app_store_connect: str | int | None = None,
        google_play: str | None = None,
        steam: str | int | None = None,
        countries: str | Sequence[str] | None = None,
        key_variable: str | None = None,
        key_id: str | None = None,
        issuer_id: str | None = None,
        base_url: str | None = None,
        overwrite: bool = False,
        **reading: ReadingOption,
    ) -> None:
        """Save paths, a query or a store for every `run` to read, replacing any source `name`.

        Args:
            name: The source name to store the reviews under.
            paths: One or more files, directories, globs or URLs.
            query: A SELECT statement on another database.
            url_variable: The environment variable that holds the URL of that database or, without
                `query`, of a file.
            cursor_column: A timestamp or integer column that increases with each new or edited row.
            app_store: The id of any app, to read from the App Store's public feed.
            app_store_connect: The id of your own app, to read from App Store Connect.
            google_play: The package name of your own app, to read from Google Play.
            steam: The id of any app on Steam.
            countries: The two-letter codes of the feed's countries. The default is "us".
            key_variable: The environment variable that holds the store's key, or its path.
            key_id: The id of the App Store Connect key.
            issuer_id: The issuer id of an App Store Connect team key.
            base_url: Replaces the store's address, such as with that of a reverse proxy.
            overwrite: Whether to treat a known id as an edit even if the author or product differs.
            **reading: The reading flags, as for `ingest`.
        """
        from nightscore.tasks.ingest.options import create_load_options
        from nightscore.tasks.ingest.saved_sources import definitions

        definition = definitions.create_definition(
            create_load_options(name, overwrite, reading),
            paths=normalize_paths(paths),
            query=query,
            url_variable=url_variable,
            cursor_column=cursor_column,
            apps={
                "app_store": app_store,
                "app_store_connect": app_store_connect,
                "google_play": google_play,
                "steam": steam,
            },
            countries=countries,
            key_variable=key_variable,
            key_id=key_id,
            issuer_id=issuer_id,
            base_url=base_url,
        )
        definitions.save_definition(self.database, definition)

    def list_sources(self) -> list[SavedSource]:
        """Return the saved sources in order of name."""
        from nightscore.tasks.ingest.saved_sources.definitions import list_definitions

        return [definition.to_result() for definition in list_definitions(self.database)]

    def remove_source(self, name: str) -> None:
        """Stop reading a saved source. Its reviews are kept.

        Args:
            name: The name of the saved source.
        """
        from nightscore.tasks.ingest.saved_sources.definitions import remove_definition

        remove_definition(self.database, name)
