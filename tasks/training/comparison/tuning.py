"""Searches an architecture's hyperparameters by cross-validation, within a time budget."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from pydantic import JsonValue

from nightscore.results.training import TuningResult

# The search range of each hyperparameter, as a function of its initial value.
_SEARCH_SPACE: dict[str, Callable[[Any], BaseDistribution]] = {
    "vocabulary_size": lambda n: IntDistribution(min(n, max(n // 8, 100)), 2 * n, log=True),
    "epochs": lambda n: IntDistribution(1, 2 * n),
    "batch_size": lambda n: IntDistribution(max(n // 4, 1), 4 * n, log=True),
    "dropout": lambda rate: FloatDistribution(0, max(rate, 0.6)),
    "depth": lambda n: IntDistribution(1, max(n, 3)),
    "inverse_regularisation": lambda x: FloatDistribution(x / 30, x * 30, log=True),
    "smoothing": lambda x: FloatDistribution(x / 30, x * 30, log=True),
}
_MAX_TRIALS = 100


def tune_hyperparameters[Fold](
    measure_accuracy: Callable[[Fold, dict[str, JsonValue]], float],
    folds: Sequence[Fold],
    initial_values: Mapping[str, JsonValue],
    budget_seconds: float,
) -> tuple[dict[str, JsonValue], TuningResult]:
    """Return the best values of the searched hyperparameters, and a summary of the search.

    Args:
        measure_accuracy: Trains on a fold with the given values, and returns the accuracy.
        folds: The cross-validation folds. A trial counts only if it completes all of them.
        initial_values: The architecture's hyperparameters, which are tried first and win a tie.
        budget_seconds: The time after which no further training starts.
    """
    deadline = time.monotonic() + budget_seconds
    distributions = {
        name: build_distribution(initial_values[name])
        for name, build_distribution in _SEARCH_SPACE.items()
        if name in initial_values
    }
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial({name: initial_values[name] for name in distributions})
    results: list[tuple[float, dict[str, JsonValue]]] = []
    for _ in range(_MAX_TRIALS if distributions else 0):
        trial = study.ask(distributions)
        accuracies = [
            measure_accuracy(fold, trial.params) for fold in folds if time.monotonic() < deadline
        ]
        if len(accuracies) < len(folds):
            break
        study.tell(trial, fmean(accuracies))
        results.append((fmean(accuracies), trial.params))
    if not results:
        return {}, TuningResult(trials=0)
    best_accuracy, best_values = max(results, key=lambda result: result[0])
    return best_values, TuningResult(
        trials=len(results), accuracy=best_accuracy, starting_accuracy=results[0][0]
    )
