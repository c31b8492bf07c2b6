"""Runs the model in a worker process, so that a review that crashes it cannot end the run."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from nightscore.errors import NightscoreError
from nightscore.models.starter import compute_starter_checksum
from nightscore.worker_process import WorkerError, WorkerProcess

if TYPE_CHECKING:
    from nightscore.models.predictions import Predictions
    from nightscore.settings import ScoringMode
    from nightscore.tasks.scoring.review_text import ReviewTexts

# A batch takes seconds. One that times out is not lost: it is split and retried.
PREDICT_TIMEOUT_SECONDS = 900.0


class ModelCrashError(NightscoreError):
    """The model raised an exception or timed out, or its process exited.

    `is_fatal` is whether the worker process must be restarted.
    """

    def __init__(self, message: str, *, is_fatal: bool = True) -> None:
        super().__init__(message)
        self.is_fatal = is_fatal


class ModelProcess:
    """A thread-safe proxy for a worker process, which starts on first use and after a crash.

    Args:
        device_setting: The value of `Settings.device`.
        worker_arguments: The interpreter arguments that start the worker.
    """

    def __init__(
        self,
        device_setting: str,
        worker_arguments: tuple[str, ...] = ("-m", "nightscore.tasks.scoring.model_worker"),
    ) -> None:
        # The name of the device in use, once a model is loaded.
        self.device: str | None = None
        self._lock = threading.Lock()
        self._worker = WorkerProcess(*worker_arguments, device_setting)
        self._loaded_checksum: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._stop_worker()

    def start(self) -> None:
        """Start the worker, so that it loads the starter while the caller continues."""
        with self._lock:
            self._worker.start()

    def predict(
        self,
        checksum: str,
        fetch_archive: Callable[[], bytes],
        texts: ReviewTexts,
        scoring_mode: ScoringMode,
    ) -> Predictions:
        """Return the predictions of the model with `checksum`.

        `fetch_archive` is called only if the worker has not loaded that model, and the model is
        not the starter in this package.
        """
        with self._lock:
            if self._loaded_checksum != checksum:
                self._loaded_checksum = None
                is_starter = checksum == compute_starter_checksum()
                self.device = self._send_request(None if is_starter else fetch_archive())
                self._loaded_checksum = checksum
            predictions: Predictions = self._send_request((*texts, scoring_mode))
            return predictions

    def _send_request(self, request: object) -> Any:
        try:
            return self._worker.send_request(request, PREDICT_TIMEOUT_SECONDS)
        except WorkerError as error:
            self._stop_worker()
            raise ModelCrashError(str(error)) from None
        except ModelCrashError as error:
            if error.is_fatal:
                self._stop_worker()
            raise
        except NightscoreError:
            raise
        except BaseException:
            # `send_request` has stopped the worker, so the next one has no model loaded.
            self._stop_worker()
            raise

    def _stop_worker(self) -> None:
        self._loaded_checksum = None
        self._worker.stop()
