"""The default model's hyperparameters."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from nightscore.models.architecture import Hyperparameters


class LstmSettings(Hyperparameters):
    """The hyperparameters of the default model, which docs/retraining.md describes."""

    vocabulary_size: int = Field(30_000, ge=100)
    embedding: PositiveInt = 128
    filters: PositiveInt = 96
    units: PositiveInt = 48
    stride: PositiveInt = 8
    topic_share: float = Field(0.25, ge=0, lt=1)
    epochs: PositiveInt = 10
    self_training_epochs: NonNegativeInt = 6
    # The epoch counts are scaled down so that training reads about this many tokens at most.
    token_budget: PositiveInt = 120_000_000
    patience: PositiveInt = 3
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 3e-3
    word_learning_rate: NonNegativeFloat = 4e-4
    fine_tuning_factor: PositiveFloat = 0.3
    adversarial: NonNegativeFloat = 0.12
    dropout: float = Field(0.15, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)
    rating_weight: NonNegativeFloat = 1.0
