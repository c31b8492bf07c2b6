"""How an input is read, and the record of a saved source."""

from pydantic import JsonValue

from nightscore.results.base import Result


class ReadDescription(Result):
    """The format, column mapping and value interpretation that were inferred for one input."""

    format: str
    encoding: str | None
    delimiter: str | None
    # The input column that is mapped to each role.
    columns: dict[str, str]
    unused_columns: list[str]
    # The meaning of each label value, or "from the rating", "held back", or None for no labels.
    label_meaning: dict[str, str] | str | None
    # "day first" or "month first", or None if no date depends on the order.
    date_order: str | None
    scale: str | None


class SavedSource(Result):
    """A source that every run reads.

    Attributes:
        name: The source name that its reviews are stored under.
        kind: paths, url, query, app_store, app_store_connect, google_play or steam.
        paths: The paths and URLs, with `***` in place of any secret.
        query: The SELECT statement.
        url_variable: The environment variable that holds the URL of the file or database.
        cursor_column: The column by which the query is read incrementally.
        config: A store's `app` and its options.
        options: The reading options that were set explicitly.
    """

    name: str
    kind: str
    paths: list[str] | None
    query: str | None
    url_variable: str | None
    cursor_column: str | None
    config: dict[str, JsonValue]
    options: dict[str, JsonValue]
