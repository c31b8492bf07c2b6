"""The records of the model registry."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
)

from nightscore.results.base import Result
from nightscore.results.training import Metrics
from nightscore.sentiment import Sentiment

_OMIT_IF_NONE = Field(exclude_if=lambda value: value is None)


class EpochMetrics(Result):
    """One point of a learning curve. The validation metrics are None without validation rows."""

    epoch: int
    loss: float
    validation_loss: float | None
    validation_accuracy: float | None


class SourceAccuracy(Result):
    """The accuracy of a candidate and of the live model on one source's held-out reviews."""

    source: str
    rows: int
    accuracy: float
    live_accuracy: float


class Misclassification(Result):
    """A held-out review that a model classified incorrectly.

    `text` is looked up on reading and never stored, so that erasing the review removes it.
    """

    review_id: int
    label: Sentiment
    probability: float
    text: str | None = None


class HoldoutMetrics(Metrics):
    """A candidate's metrics on the holdout."""

    by_source: list[SourceAccuracy]
    worst_errors: list[Misclassification]


class GateVerdict(Result):
    """The gate's decision on a candidate, which it compared with model version `against`.

    `live` and `candidate` are macro F1 scores on `rows` held-out reviews. They and `p_value` are
    None if the holdout was too small to test.
    """

    promoted: bool
    reason: str
    against: int
    live: Annotated[float | None, _OMIT_IF_NONE] = None
    candidate: Annotated[float | None, _OMIT_IF_NONE] = None
    p_value: Annotated[float | None, _OMIT_IF_NONE] = None
    rows: Annotated[int | None, _OMIT_IF_NONE] = None


class Deployment(Result):
    """An interval during which a model was live. `live_until` is None for the live model."""

    model_version: int
    reason: str
    live_from: datetime
    live_until: datetime | None


class _ModelRecord(Result):
    model_version: int
    live: bool
    origin: str
    architecture: str
    languages: list[str]
    created_at: datetime
    pruned: bool


class ModelSummary(_ModelRecord):
    """One row of `models list`."""

    balanced_accuracy: float | None


class ModelVersion(_ModelRecord):
    """The full record of a model. `metrics` and `verdict` are None unless the gate evaluated it."""

    parent_version: int | None
    settings: dict[str, JsonValue]
    label_counts: dict[str, JsonValue]
    learning_curve: list[EpochMetrics]
    metrics: HoldoutMetrics | None
    verdict: GateVerdict | None
    checksum: str
    size_bytes: int
    run_id: int | None
    deployments: list[Deployment]

    def get_summary(self) -> ModelSummary:
        """Return the fields that `models list` shows."""
        balanced_accuracy = self.metrics.balanced_accuracy if self.metrics else None
        return ModelSummary(**dict(self), balanced_accuracy=balanced_accuracy)

    @field_validator("metrics", "verdict", mode="before")
    @classmethod
    def _parse_empty_object(cls, value: Any) -> Any:
        """Map to None what has no content: `{}`, or the two empty lists of an empty holdout."""
        return None if isinstance(value, dict) and not any(value.values()) else value

    @field_serializer("metrics", "verdict", mode="wrap")
    def _serialize_none_as_empty_object(
        self, value: Result | None, serialize: SerializerFunctionWrapHandler
    ) -> Any:
        return {} if value is None else serialize(value)
