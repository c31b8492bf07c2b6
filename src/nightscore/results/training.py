"""The results of evaluating, retraining and comparing models."""

from pathlib import Path

from pydantic import Field, JsonValue

from nightscore.results.base import Result


class ConfusionCounts(Result):
    """The cells of a binary confusion matrix. `declined` counts the reviews without a score."""

    true_positive: int
    false_positive: int
    true_negative: int
    false_negative: int
    declined: int


class RocPoint(Result):
    """One point of an ROC curve."""

    false_positive_rate: float
    true_positive_rate: float


class CalibrationBin(Result):
    """The mean predicted probability and the observed positive fraction in one bin."""

    rows: int
    probability: float
    share_positive: float


class Metrics(Result):
    """A model's quality on labelled reviews. A metric that is undefined on them is None.

    An unscored review counts as an error in the accuracies, sensitivity and specificity. `auc`,
    `roc`, `ece` (the expected calibration error) and `calibration` cover the scored reviews only.
    """

    rows: int
    accuracy: float | None
    balanced_accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    precision: float | None
    coverage: float | None
    accuracy_without_uncertain: float | None
    coverage_without_uncertain: float | None
    confusion: ConfusionCounts
    auc: float | None
    roc: list[RocPoint]
    ece: float | None
    calibration: list[CalibrationBin]


class LanguageAccuracy(Result):
    """The sentiment accuracy on the labelled reviews of one detected language."""

    language: str | None
    rows: int
    accuracy: float


class TopicCounts(Result):
    """The number of reviews that praise a topic, and that complain about it."""

    topic: str
    positive: int
    negative: int


class Evaluation(Metrics):
    """A model's sentiment metrics on a file, with those of its other outputs.

    Tones are measured only if the file has neutral or mixed labels, on the tones that it uses.
    Stars are measured on the scored reviews that have a rating. A file has no topic labels, so
    `topics`, like `tones`, counts the predictions.
    """

    tone_rows: int
    tone_accuracy: float | None
    tone_macro_f1: float | None
    star_rows: int
    star_accuracy: float | None
    star_mean_absolute_error: float | None
    by_language: list[LanguageAccuracy]
    tones: dict[str, int]
    topics: list[TopicCounts]


class ExcludedLoad(Result):
    """A load whose labels are excluded from training because they are probably inverted."""

    load: int
    name: str
    # The fraction of the live model's confident predictions that the labels contradict.
    contradicted: float


class RetrainResult(Result):
    """The outcome of one retraining attempt. `model_version` is the candidate, if any."""

    reason: str
    trained: bool = False
    promoted: bool = False
    model_version: int | None = None
    set_aside: list[ExcludedLoad] = Field(default_factory=list)
    live_version: int


class TuningResult(Result):
    """The trial count, and the cross-validated accuracy of the best and the first trial."""

    trials: int
    accuracy: float | None = None
    starting_accuracy: float | None = None


class ArchitectureScore(Result):
    """The quality and cost of one architecture in a comparison."""

    architecture: str
    accuracy: float
    accuracy_interval: tuple[float, float]
    recall: float | None
    precision: float | None
    balanced_accuracy: float | None
    auc: float | None
    rows: int
    train_seconds: float
    reviews_per_second: float
    size_bytes: int
    # The hyperparameters that were given or found by tuning.
    settings: dict[str, JsonValue]
    tuning: TuningResult | None
    informative_words: dict[str, list[str]] | None
    error: None = None


class ArchitectureFailure(Result):
    """An architecture that could not be trained in a comparison."""

    architecture: str
    accuracy: None = None
    train_seconds: None = None
    reviews_per_second: None = None
    size_bytes: None = None
    error: str


type ArchitectureResult = ArchitectureScore | ArchitectureFailure


class Comparison(Result):
    """The ranking of several architectures. It is partial while the comparison is running."""

    train_row_count: int
    validation_row_count: int
    test_row_count: int
    # In descending order of accuracy, then of scoring speed.
    scores: list[ArchitectureScore] = Field(default_factory=list)
    failures: list[ArchitectureFailure] = Field(default_factory=list)
    # The settings file to which the best architecture was saved, if that was requested.
    saved_path: Path | None = None

    @property
    def results(self) -> list[ArchitectureResult]:
        """The scores followed by the failures, as `compare --json` lists them."""
        return [*self.scores, *self.failures]

    def add_result(self, result: ArchitectureResult) -> Comparison:
        """Return a copy of this comparison that includes `result`."""
        if isinstance(result, ArchitectureFailure):
            return self.model_copy(update={"failures": [*self.failures, result]})
        scores = sorted(
            [*self.scores, result], key=lambda score: (-score.accuracy, -score.reviews_per_second)
        )
        return self.model_copy(update={"scores": scores})
