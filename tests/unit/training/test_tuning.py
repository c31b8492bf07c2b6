from types import SimpleNamespace

import pytest

from nightscore.results.training import TuningResult
from nightscore.tasks.training.comparison import tuning
from nightscore.tasks.training.comparison.tuning import tune_hyperparameters

INITIAL = {"vocabulary_size": 8000, "epochs": 4, "batch_size": 64, "dropout": 0.0, "depth": 1}


@pytest.fixture
def trained_folds(monkeypatch):
    """A list of the trained folds. Each appended fold advances a fake clock by one second."""
    folds = []
    monkeypatch.setattr(tuning, "time", SimpleNamespace(monotonic=lambda: len(folds)))
    return folds


def test_search_maximizes_mean_accuracy_over_folds(trained_folds):
    def measure_accuracy(fold, values):
        trained_folds.append(fold)
        return fold + values["depth"]

    best_values, result = tune_hyperparameters(
        measure_accuracy, [0, 2], INITIAL | {"tokens": 100}, budget_seconds=20
    )
    assert best_values.keys() == INITIAL.keys()
    assert best_values["depth"] == 3
    assert result == TuningResult(trials=10, accuracy=4, starting_accuracy=2)


@pytest.mark.parametrize(
    ("budget_seconds", "expected_folds", "expected_values", "trial_count"),
    [(7, "abcabca", INITIAL, 2), (2, "ab", {}, 0)],
)
def test_search_stops_at_deadline_and_initial_values_win_tie(
    trained_folds, budget_seconds, expected_folds, expected_values, trial_count
):
    def measure_accuracy(fold, values):
        trained_folds.append(fold)
        return 0.5

    best_values, result = tune_hyperparameters(measure_accuracy, "abc", INITIAL, budget_seconds)
    assert "".join(trained_folds) == expected_folds
    assert (best_values, result.trials) == (expected_values, trial_count)
