"""The table of a report's `by` field."""

from collections import defaultdict
from collections.abc import Collection

from nightscore.errors import InputError
from nightscore.results.report import BreakdownRow
from nightscore.sql.transaction import Transaction
from nightscore.tasks.report.changes import OUTCOME_FIELDS
from nightscore.tasks.report.counts import ProductKey, scan_reviews
from nightscore.tasks.report.scope import Scope

# The names that the SQL function `get_review_field` knows. Any other name is a metadata key.
_FIELDS = ("app_version", "country", "language", "source", "product", "day", *OUTCOME_FIELDS)
_MAX_ROWS = 10


def validate_by_field(transaction: Transaction, scope: Scope) -> None:
    """Raise `InputError` unless `scope.by` is a field, or a metadata key of a review in scope."""
    parameters = scope.to_parameters()
    if scope.by in _FIELDS or transaction.fetch_value("report.has_metadata_key", **parameters):
        return
    keys = transaction.fetch_column("report.select_metadata_keys", **parameters)
    raise InputError(
        f"`by` must be a field, or a metadata key of the reviews in the report. Received "
        f"{scope.by!r}. Use one of: {', '.join([*_FIELDS, *keys])}."
    )


def fetch_breakdowns(
    transaction: Transaction, scope: Scope, products: Collection[ProductKey]
) -> dict[ProductKey, list[BreakdownRow]]:
    """Return a row for each of the most frequent values of `scope.by` in each product."""
    breakdowns = defaultdict(list)
    selected = [(key, True) for key in products if scope.by is not None]
    for row in scan_reviews(
        transaction, "report.select_breakdown", selected, limit=_MAX_ROWS, **scope.to_parameters()
    ):
        breakdowns[row.source, row.product].append(
            BreakdownRow.model_validate(row, from_attributes=True)
        )
    return breakdowns
