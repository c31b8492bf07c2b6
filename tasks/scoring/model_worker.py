"""The entry point of the worker process that `ModelProcess` starts."""

import sys
from contextlib import suppress
from dataclasses import replace
from typing import cast

import pyarrow as pa

from nightscore.errors import NightscoreError
from nightscore.models.backend.device import DeviceSetting, select_device
from nightscore.models.loading import load_model, load_starter
from nightscore.models.model import Model
from nightscore.models.predictions import Predictions
from nightscore.models.text.languages import load_detectors
from nightscore.models.text.words import Offsets
from nightscore.settings import ScoringMode
from nightscore.tasks.scoring.model_client import ModelCrashError
from nightscore.worker_process import serve_requests

# An archive to load, None for the starter, or the texts to predict.
type Request = bytes | tuple[pa.Array, Offsets | None, ScoringMode] | None


class _ModelWorker:
    def __init__(self, device_setting: DeviceSetting) -> None:
        self._device_setting = device_setting
        self._model: Model | None = None

    def initialize(self) -> None:
        """Load the starter, which every model needs. The first request reports any error."""
        self._load_archive(None)

    def warm_up(self) -> None:
        """Predict once, which imports the runtime and builds its session."""
        if self._model:
            _is_healthy(self._model)

    def handle_request(self, request: Request) -> str | Predictions | NightscoreError:
        """Load an archive and return the device's name, or return the predictions for texts."""
        if not isinstance(request, tuple):
            return self._load_archive(request)
        assert self._model
        texts, text_starts, scoring_mode = request
        try:
            return replace(self._model, scoring_mode=scoring_mode).predict(texts, text_starts)
        except Exception as error:
            return _to_crash_error(error, is_fatal=not _is_healthy(self._model))

    def _load_archive(self, content: bytes | None) -> str | NightscoreError:
        try:
            device = select_device(self._device_setting)
            self._model = load_starter() if content is None else load_model(content)
        except Exception as error:
            return error if isinstance(error, NightscoreError) else _to_crash_error(error)
        return device


def _to_crash_error(error: Exception, *, is_fatal: bool = True) -> ModelCrashError:
    # Only the type is reported, because the message may quote a review.
    return ModelCrashError(f"The model raised {type(error).__name__}.", is_fatal=is_fatal)


def _is_healthy(model: Model) -> bool:
    """Return whether `model` still predicts. A CUDA error can persist until the process exits."""
    with suppress(Exception):
        model.predict(["Good."])
        return True
    return False


def main() -> None:
    """Serve requests on the device that the first command-line argument names."""
    # Language detection holds the GIL, and the tokenizing thread would wait 5 ms after each call.
    sys.setswitchinterval(0.0005)
    worker = _ModelWorker(cast(DeviceSetting, sys.argv[1]))
    serve_requests(worker.handle_request, worker.initialize, (worker.warm_up, load_detectors))


if __name__ == "__main__":
    main()
