"""`Client` methods that retrain, evaluate and compare models."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue, PositiveInt

from nightscore.api.arguments import (
    ReadingOption,
    expand_path,
    parse_read_options,
    validate_argument,
)
from nightscore.api.base import BaseClient
from nightscore.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from nightscore.results.runs import RunResult
    from nightscore.results.training import ArchitectureScore, Comparison, Evaluation

logger = logging.getLogger(__name__)


class TrainingMethods(BaseClient):
    def retrain(
        self, *, force: bool = False, from_scratch: bool = False, architecture: str | None = None
    ) -> RunResult:
        """Train a candidate if there are enough new labels, and deploy it if it passes the gate.

        The outcome is in the result's `retraining`. A deployment rescores the stored reviews.

        Args:
            force: Train even if few labels are new.
            from_scratch: Start from random weights instead of the live model.
            architecture: The architecture to train. Defaults to the `architecture` setting, or
                else to that of the live model.
        """
        with self._connect_prefect():
            from nightscore.flows.retrain import retrain

            return retrain(force, from_scratch, architecture)

    def evaluate(
        self, path: str | Path, *, model_version: int | None = None, **reading: ReadingOption
    ) -> Evaluation:
        """Return a model's metrics on a labelled file, without storing the file.

        Args:
            path: A file, directory, glob or URL of labelled or rated reviews.
            model_version: Defaults to the live model.
            **reading: How to read the file, as for `ingest`.
        """
        from nightscore.tasks.registry import open_model
        from nightscore.tasks.training.evaluate import evaluate_model

        batches = _read_labelled_file(path, reading)
        return evaluate_model(open_model(self.database, model_version)[1], batches)

    def compare(
        self,
        path: str | Path | None = None,
        *,
        architectures: str | Sequence[str] = (),
        hyperparameters: Mapping[str, JsonValue] | None = None,
        max_rows: int | None = None,
        from_starter: bool = False,
        tuning_minutes: float | None = None,
        save: bool = False,
        plot: str | Path | None = None,
        on_update: Callable[[Comparison], None] = lambda comparison: None,
        **reading: ReadingOption,
    ) -> Comparison:
        """Train several architectures on one split and rank them. No model is stored.

        An architecture that cannot be trained is listed in the result's `failures`.

        Args:
            path: A file of labelled or rated reviews. Defaults to the reviews in the database.
            architectures: Architecture names, or "all". Defaults to those that train in minutes.
            hyperparameters: Training settings, each applied to every architecture that has it.
            max_rows: The maximum number of labelled reviews to use.
            from_starter: Fine-tune `default` from the starter model.
            tuning_minutes: The total time for a hyperparameter search. By default there is none.
            save: Save the best architecture and its hyperparameters for `retrain` to use.
            plot: A .png, .svg or .pdf file for a plot of accuracy against scoring speed.
            on_update: Receives the partial comparison before training and after each architecture.
            **reading: How to read the file, as for `ingest`.
        """
        from nightscore.results.training import Comparison
        from nightscore.tasks.training.comparison.runner import run_trials, select_trials
        from nightscore.tasks.training.comparison.splits import split_database, split_file

        max_rows = validate_argument("max_rows", max_rows, PositiveInt | None)
        plot_path = expand_path("plot", plot) if plot else None
        if plot_path:
            from nightscore.tasks.training.comparison.plot import check_plot_path, plot_comparison

            check_plot_path(plot_path)
        names = [architectures] if isinstance(architectures, str) else architectures
        trials = select_trials(self.settings, names, hyperparameters or {}, from_starter)
        if path:
            split = split_file(_read_labelled_file(path, reading), max_rows)
        else:
            split = split_database(self.database, max_rows)
        comparison = Comparison(
            train_row_count=len(split.sample.train),
            validation_row_count=len(split.sample.validation),
            test_row_count=len(split.test),
        )
        on_update(comparison)
        tuning_seconds = None if tuning_minutes is None else 60 * tuning_minutes
        for result in run_trials(self.settings, trials, split, tuning_seconds):
            comparison = comparison.add_result(result)
            on_update(comparison)
        if save and comparison.scores:
            saved_path = self._save_architecture(comparison.scores[0])
            comparison = comparison.model_copy(update={"saved_path": saved_path})
        if plot_path and comparison.scores:
            plot_comparison(comparison.scores, plot_path)
        return comparison

    def _save_architecture(self, score: ArchitectureScore) -> Path:
        """Save an architecture in the settings file, and apply it to this client too."""
        from nightscore.tasks.training.comparison.save import save_architecture

        path = save_architecture(self.settings, score.architecture, score.settings)
        effective = Settings(home=self.settings.home)
        if (effective.architecture, effective.training) != (score.architecture, score.settings):
            logger.warning(
                "A NIGHTSCORE_ variable or the working directory's nightscore.toml overrides "
                "`architecture` or `training` in %s.",
                path,
            )
        # An open database holds the previous settings. It is reopened on its next use.
        self.close()
        self.settings = self.settings.model_copy(
            update={"architecture": effective.architecture, "training": effective.training}
        )
        return path


def _read_labelled_file(path: str | Path, reading: Mapping[str, object]) -> Iterator[pa.Table]:
    from nightscore.sources.files.discovery import find_inputs
    from nightscore.tasks.training.evaluate import read_labelled_rows

    return read_labelled_rows(find_inputs([str(path)]), parse_read_options(reading))
