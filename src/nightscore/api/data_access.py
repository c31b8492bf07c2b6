"""`Client` methods that query, export and share stored data."""

from contextlib import AbstractContextManager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveInt

from nightscore.api.arguments import (
    expand_path,
    validate_argument,
)
from nightscore.api.base import BaseClient
from nightscore.results.data_access import ExportResult, ReadOnlyLogin
from nightscore.results.review_status import ReviewStatus
from nightscore.sentiment import Sentiment

if TYPE_CHECKING:
    import pandas as pd

    from nightscore.sql.row_stream import RowStream

_DEFAULT_USER = "nightscore_reader"


class DataAccessMethods(BaseClient):
    def sql(self, query: str) -> pd.DataFrame:
        """Run one read-only query and return its rows.

        Integer and boolean columns have nullable dtypes, `numeric` becomes float64, and
        `timestamptz` is converted to UTC.

        Args:
            query: The SQL text. Tables in the schemas `nightscore` and `public` need no prefix.
        """
        with self.stream_sql(query) as rows:
            return rows.to_dataframe()

    def stream_sql(self, query: str) -> AbstractContextManager[RowStream]:
        """Run one read-only query, fetching its rows in batches so that memory use is bounded.

        Args:
            query: The SQL text, as for `sql`.

        Returns:
            A context manager for an iterable of tuples that also has `column_names`.
        """
        from nightscore.tasks.data_access.user_query import run_user_query

        return run_user_query(self.database, query)

    def export(
        self,
        path: str | Path,
        *,
        source: str | None = None,
        product: str | None = None,
        sentiment: Sentiment | str | None = None,
        status: ReviewStatus | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> ExportResult:
        """Write reviews and their scores to a file.

        Args:
            path: The .csv, .parquet, .jsonl or .xlsx file to create or replace.
            source: Export only this source.
            product: Export only this product.
            sentiment: Export only reviews with this predicted sentiment.
            status: Export only reviews with this scoring status.
            since: The first day to include, as a date or "YYYY-MM-DD".
            until: The last day to include.
        """
        from nightscore.tasks.data_access.export import ExportFilters, export_reviews

        filters = ExportFilters(
            source=source,
            product=product,
            sentiment=validate_argument("sentiment", sentiment, Sentiment | None),
            status=validate_argument("status", status, ReviewStatus | None),
            since=validate_argument("since", since, date | None),
            until=validate_argument("until", until, date | None),
        )
        return export_reviews(self.database, expand_path("path", path), filters)

    def export_rejects(self, path: str | Path, *, source: str | None = None) -> ExportResult:
        """Write the rejected rows to a file that can be corrected and ingested.

        Args:
            path: The .csv, .parquet, .jsonl or .xlsx file to create or replace.
            source: Export only this source.
        """
        from nightscore.tasks.data_access.export import export_rejects

        return export_rejects(self.database, expand_path("path", path), source)

    def export_labels(self, path: str | Path, *, limit: int = 200) -> ExportResult:
        """Write a sheet of disputed and uncertain reviews, to fill in for `import_labels`.

        Args:
            path: The .csv, .parquet, .jsonl or .xlsx file to create or replace.
            limit: The maximum number of reviews.
        """
        from nightscore.tasks.data_access.export import export_labels

        limit = validate_argument("limit", limit, PositiveInt)
        return export_labels(self.database, expand_path("path", path), limit)

    def share(
        self, *, user: str = _DEFAULT_USER, port: int | None = None, new_password: bool = False
    ) -> ReadOnlyLogin:
        """Create or enable a read-only login for a BI tool.

        The embedded server then listens on 127.0.0.1, and keeps running until `stop_sharing`.

        Args:
            user: The name of the role.
            port: The port of the embedded server. Defaults to its current port, or 5433.
            new_password: Whether to replace the password of an existing role.

        Returns:
            The connection parameters. `password` is None unless this call generated it.
        """
        from nightscore.tasks.data_access.readonly_role import create_readonly_login

        port = validate_argument("port", port, Annotated[int, Field(ge=1, le=65535)] | None)
        return create_readonly_login(self.database, user, port, new_password)

    def stop_sharing(self, *, user: str = _DEFAULT_USER) -> None:
        """Disable a read-only login, and close the port of the embedded server.

        Args:
            user: The name of the role.
        """
        from nightscore.tasks.data_access.readonly_role import disable_readonly_login

        disable_readonly_login(self.database, user)
