"""Selects the architectures of a comparison, and trains each in a worker process."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from nightscore.errors import InputError, NightscoreError
from nightscore.models.catalogue import (
    ARCHITECTURES,
    QUICK_ARCHITECTURES,
    check_architecture_name,
    find_architecture,
)
from nightscore.results.training import ArchitectureFailure, ArchitectureResult
from nightscore.settings import Settings
from nightscore.tasks.training.comparison.splits import ComparisonSplit
from nightscore.tasks.training.comparison.trial import Trial
from nightscore.worker_process import WorkerExitedError, WorkerProcess


def select_trials(
    settings: Settings,
    names: Sequence[str],
    overrides: Mapping[str, JsonValue],
    from_starter: bool = False,
) -> list[Trial]:
    """Return a trial for each named architecture.

    Args:
        settings: The architecture configured here starts from the configured hyperparameters.
        names: Architecture names, or "all". If empty, `QUICK_ARCHITECTURES`.
        overrides: Hyperparameters, each applied to every architecture that defines it.
        from_starter: Whether `default` is fine-tuned from the starter model.
    """
    names = list(dict.fromkeys(ARCHITECTURES if "all" in names else names or QUICK_ARCHITECTURES))
    trials, unused_names = [], set(overrides)
    for name in names:
        check_architecture_name(name)
        hyperparameters = dict(settings.training) if name == settings.architecture else {}
        if overrides:
            fields = find_architecture(name).settings.model_fields
            hyperparameters |= {key: value for key, value in overrides.items() if key in fields}
            unused_names -= fields.keys()
        trials.append(Trial(name, hyperparameters, from_starter and name == "default"))
    if unused_names:
        raise InputError(
            f"Unknown training settings: {', '.join(sorted(unused_names))}. None of the selected "
            f"architectures ({', '.join(names)}) defines them."
        )
    return trials


def run_trials(
    settings: Settings,
    trials: Sequence[Trial],
    split: ComparisonSplit,
    tuning_seconds: float | None = None,
) -> Iterator[ArchitectureResult]:
    """Yield each trial's result as it finishes. The trials share `tuning_seconds` equally."""
    seconds_per_trial = None if tuning_seconds is None else tuning_seconds / len(trials)
    worker = WorkerProcess("-m", "nightscore.tasks.training.comparison.worker")
    try:
        for trial in trials:
            try:
                result = worker.send_request((trial, split, settings.device, seconds_per_trial))
            except WorkerExitedError as error:
                message = f"{error} If it ran out of memory, pass a lower --rows."
                result = ArchitectureFailure(architecture=trial.architecture, error=message)
            except NightscoreError as error:
                result = ArchitectureFailure(architecture=trial.architecture, error=str(error))
            yield result
    finally:
        worker.stop()
