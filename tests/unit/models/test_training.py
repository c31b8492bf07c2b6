from dataclasses import replace

import numpy as np
import pytest

from nightscore.errors import InputError
from nightscore.models import catalogue
from nightscore.models.architecture import (
    Architecture,
    ClassifierOutput,
    Examples,
    FitResult,
    Hyperparameters,
    Parameters,
    TrainingData,
)
from nightscore.models.loading import load_model
from nightscore.models.metrics import compute_metrics
from nightscore.models.training import train_model


def measure_balanced_accuracy(model, examples):
    return compute_metrics(examples.labels, model.predict(examples.texts)).balanced_accuracy


def test_training_learns_and_records_learning_curve(trained, generate_examples):
    assert measure_balanced_accuracy(trained.model, generate_examples(100, seed=2)) == 1
    curve = trained.learning_curve
    assert [point.epoch for point in curve] == list(range(1, len(curve) + 1))
    assert curve[-1].loss < curve[0].loss
    assert curve[-1].validation_accuracy == 1
    assert trained.parent is None


def test_seed_determines_model(trained, data):
    assert train_model(data).model.to_bytes() == trained.model.to_bytes()
    assert train_model(data, seed=1).model.to_bytes() != trained.model.to_bytes()


def test_training_succeeds_on_forty_rows_without_validation(generate_examples):
    model = train_model(TrainingData(generate_examples(40), generate_examples(0), [None, ""])).model
    assert measure_balanced_accuracy(model, generate_examples(100, seed=2)) > 0.9


def test_training_learns_minority_class(generate_examples):
    imbalanced = [
        generate_examples(count, seed=count, positive_fraction=0.92) for count in (300, 40, 200)
    ]
    assert (
        measure_balanced_accuracy(train_model(TrainingData(*imbalanced[:2])).model, imbalanced[2])
        > 0.95
    )


def test_self_training_learns_word_without_labels(generate_examples):
    unlabelled_examples = generate_examples(400, seed=3)
    suffixes = np.where(unlabelled_examples.is_positive, ", ace", ", naff")
    unlabelled = [
        text + suffix for text, suffix in zip(unlabelled_examples.texts, suffixes, strict=True)
    ]
    data = TrainingData(generate_examples(200), generate_examples(40, seed=1), unlabelled)
    trained = train_model(data, settings={"epochs": 3, "self_training_epochs": 4})
    assert len(trained.learning_curve) == 7
    positive_score, negative_score = trained.model.predict(
        ["it was ace", "it was naff"]
    ).probability
    assert positive_score > negative_score + 0.1


def test_early_stopping_follows_validation_loss(trained, generate_examples):
    examples, validation = generate_examples(1000), generate_examples(100, seed=1)
    data = TrainingData(replace(examples, labels=1 - examples.labels), validation)
    settings = {"epochs": 30, "patience": 1, "learning_rate": 3e-4}
    assert len(train_model(data, parent=trained.model, settings=settings).learning_curve) < 10


def test_token_budget_reduces_epochs(data):
    assert len(train_model(data, settings={"token_budget": 3000}).learning_curve) == 2


def test_single_network_continues_from_its_parent(trained, data):
    assert train_model(data, parent=trained.model).parent is trained.model


def test_training_from_scratch_supports_only_the_labelled_language(generate_examples):
    chinese = [generate_examples(count, seed=count, chinese=True) for count in (120, 30, 50)]
    model = train_model(TrainingData(*chinese[:2])).model
    assert model.languages == ["zh"]
    assert measure_balanced_accuracy(model, chinese[2]) == 1
    assert set(model.predict(generate_examples(5).texts).status) == {"unsupported_language"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"architecture": "nope"}, "'nope'. Expected one of: default"),
        ({"settings": {"epochs": 0}}, "epochs=0"),
        ({"settings": {"epoch": 3}}, "The settings are"),
    ],
)
def test_invalid_argument_is_named_in_error(data, arguments, message):
    with pytest.raises(InputError, match=message):
        train_model(data, **arguments)


def test_training_requires_text_of_each_class(data):
    examples = Examples(["good", "<br>"], np.array([True, False]), np.full(2, np.nan))
    with pytest.raises(InputError, match="0 negative and 1 positive"):
        train_model(replace(data, train=examples))


class WordList:
    """A minimal classifier, which counts the words that occur only in positive reviews."""

    def __init__(self, parameters):
        self.words = parameters.values["words"]

    @classmethod
    def fit(cls, data, settings, parent, seed):
        positive_words, negative_words = (
            set(" ".join(data.train.texts.filter(mask).to_pylist()).split())
            for mask in (data.train.is_positive, ~data.train.is_positive)
        )
        return FitResult(cls(Parameters({"words": sorted(positive_words - negative_words)}, {})))

    def predict_logits(self, texts):
        counts = [sum(word in self.words for word in text.split()) for text in texts.to_pylist()]
        return ClassifierOutput.from_log_odds(np.array(counts) - 0.5)

    def get_parameters(self):
        return Parameters({"words": self.words}, {})


def test_custom_architecture_needs_only_definition(monkeypatch, data, starter):
    definition = Architecture(Hyperparameters, WordList.fit, WordList)
    monkeypatch.setattr(catalogue, "WORDS", definition, raising=False)
    monkeypatch.setitem(catalogue.ARCHITECTURES, "words", "nightscore.models.catalogue:WORDS")
    model = load_model(train_model(data, architecture="words", parent=starter).model.to_bytes())
    assert measure_balanced_accuracy(model, data.validation) == 1
    assert model.predict(["", "Ужасный товар"]).status.tolist() == [
        "no_text",
        "unsupported_language",
    ]
    assert model.explain("It came, <b>superb</b>")[1].contribution > 0
