"""The record that drift and anomaly detection both produce."""

from dataclasses import dataclass
from datetime import date
from hashlib import sha256

WEEK_DAYS = 7


@dataclass(frozen=True)
class HealthMeasurement:
    """One row of `model_health`. The field names are its column names."""

    source: str
    day: date
    measure: str
    reviews: int
    value: float
    reference: float | None = None
    p_value: float | None = None
    product: str | None = None
    # The key and the description of the finding, if `value` is out of range.
    finding: str | None = None
    message: str | None = None
    topics: list[str] | None = None
    review_ids: list[int] | None = None


def build_finding_key(measure: str, subject: tuple[str | None, ...], day: date) -> str:
    """Return the key of a new finding. `subject` is hashed, since names can be long."""
    return f"{measure}:{sha256(repr(subject).encode()).hexdigest()[:12]}:{day}"


def describe_window(last_day: date, day_count: int) -> str:
    """Return the phrase for one day, or for the week that ends on it."""
    return f"{'on' if day_count == 1 else 'in the week to'} {last_day}"
