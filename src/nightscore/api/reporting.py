"""`Client` methods that report on the reviews and on the state of the pipeline."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from nightscore.api.arguments import (
    expand_path,
    validate_argument,
)
from nightscore.api.base import BaseClient

if TYPE_CHECKING:
    from nightscore.results.monitoring import Delivery, Finding
    from nightscore.results.report import Report
    from nightscore.results.status import ScoredExample, Status
    from nightscore.tasks.report.formats import ReportFormat


class ReportingMethods(BaseClient):
    def get_report(
        self,
        *,
        since: date | str | None = None,
        until: date | str | None = None,
        source: str | None = None,
        product: str | None = None,
        by: str | None = None,
        include_quotes: bool = True,
    ) -> Report:
        """Compare each product's reviews in a period with those of the 28 days before.

        Args:
            since: The first day. By default, six days before `until`.
            until: The last day. By default, that of the newest review that is not in the future.
            source: Only this source.
            product: Only this product.
            by: A field or metadata key to tabulate, and to search for a concentrated rise.
            include_quotes: Whether to select the passages in each product's `quotes`.

        Raises:
            InputError: A date or `by` is invalid, or no review has `source` and `product`.
        """
        from nightscore.tasks.report.build import build_report

        first_day = validate_argument("since", since, date | None)
        last_day = validate_argument("until", until, date | None)
        with self.database.transaction() as transaction:
            return build_report(
                transaction,
                since=first_day,
                until=last_day,
                source=source,
                product=product,
                by=by,
                include_quotes=include_quotes,
            )

    def format_report(self, report: Report, report_format: ReportFormat = "text") -> str:
        """Return a report as a document.

        Args:
            report: The result of `get_report`.
            report_format: "text", "markdown", or "html" for a self-contained page with charts.
        """
        from nightscore.tasks.report import formats

        validate_argument("report_format", report_format, formats.ReportFormat)
        return formats.format_report(report, report_format)

    def write_report(self, report: Report, path: Path | str) -> None:
        """Write a report to a file.

        Args:
            report: The result of `get_report`.
            path: Its suffix selects the format: .md, .html or .txt.
        """
        from nightscore.tasks.report.formats import write_report

        write_report(report, expand_path("path", path))

    def send_test_alert(self) -> list[Delivery]:
        """Send a test message to every alert URL, and return the outcome of each.

        Raises:
            InputError: No URL is set, or one cannot be used.
        """
        from nightscore.tasks.monitoring.delivery import send_test_alert

        return send_test_alert(self.settings)

    def get_status(self) -> Status:
        """Return the review counts, the live model, the latest runs and last night's outcome."""
        from nightscore.tasks.data_access.status import get_status

        return get_status(self.database)

    def describe_overdue_run(self) -> str | None:
        """Return the `problem` of `get_status`, without the cost of counting reviews."""
        from nightscore.tasks.data_access.status import describe_overdue_run

        with self.database.transaction() as transaction:
            return describe_overdue_run(transaction, self.settings.stale_after_hours)

    def list_findings(self) -> list[Finding]:
        """Return the drift and anomaly findings of the last 48 hours."""
        from nightscore.tasks.monitoring.health import list_recent_findings

        with self.database.transaction() as transaction:
            return list_recent_findings(transaction)

    def list_scored_examples(self, run_id: int) -> list[ScoredExample]:
        """Return the most confident scores of each sentiment among a run's newest reviews.

        Args:
            run_id: The run that scored the reviews.
        """
        from nightscore.tasks.data_access.status import list_scored_examples

        return list_scored_examples(self.database, run_id)
