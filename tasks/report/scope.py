"""The period, the baseline and the filters of a report."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from nightscore.errors import InputError
from nightscore.sql.transaction import Transaction

DEFAULT_PERIOD_DAYS = 7
_MIN_BASELINE_DAYS, _MAX_BASELINE_DAYS = 28, 364
_MIN_DATE = date(1900, 1, 1)


@dataclass(frozen=True)
class Scope:
    """The reviews of a report. The `product` "" selects the reviews that have no product."""

    since: date
    until: date
    source: str | None = None
    product: str | None = None
    by: str | None = None

    @property
    def day_count(self) -> int:
        """The length of the period."""
        return (self.until - self.since).days + 1

    @property
    def baseline_since(self) -> date:
        """The first day of the baseline, which has whole weeks so that no weekday dominates."""
        day_count = min(max(self.day_count, _MIN_BASELINE_DAYS), _MAX_BASELINE_DAYS)
        return self.since - timedelta(day_count + -day_count % 7)

    @property
    def baseline_until(self) -> date:
        """The last day of the baseline."""
        return self.since - timedelta(1)

    def to_parameters(self) -> dict[str, Any]:
        """Return the parameters that the queries of report.sql share."""
        return vars(self) | {"baseline_since": self.baseline_since}


def fetch_newest_days(
    transaction: Transaction, source: str | None, product: str | None
) -> dict[str, date | None]:
    """Return the day of each source's newest review that is not dated in the future.

    Raises:
        InputError: No review matches `source` and `product`.
    """
    rows = transaction.execute("report.select_newest_days", source=source, product=product)
    newest_days: dict[str, date | None] = {row.source: row.day for row in rows}
    filters = {"source": source, "product": product}
    conditions = [f"{name}={value!r}" for name, value in filters.items() if value is not None]
    if conditions and not newest_days:
        raise InputError(
            f"No review has {' and '.join(conditions)}. Names are case-sensitive, and "
            "`nightscore report` without filters shows them."
        )
    return newest_days


def resolve_period(since: date | None, until: date | None, newest_day: date) -> tuple[date, date]:
    """Return the first and last day. By default they span the week that ends on `newest_day`."""
    for name, day in (("since", since), ("until", until)):
        if day and day < _MIN_DATE:
            raise InputError(f"`{name}` must be {_MIN_DATE} or later. Received {day}.")
    if since and until and since > until:
        raise InputError(f"`since` must not be after `until`. Received {since} and {until}.")
    until = until or max(newest_day, since or newest_day)
    return since or until - timedelta(DEFAULT_PERIOD_DAYS - 1), until
