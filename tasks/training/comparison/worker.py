"""The worker process of `compare`. If it is killed for its memory, only one trial is lost."""

from typing import Any

from nightscore.errors import NightscoreError, describe_error
from nightscore.tasks.training.comparison.trial import run_trial
from nightscore.worker_process import serve_requests


def _handle_request(arguments: tuple[Any, ...]) -> object:
    try:
        return run_trial(*arguments)
    except Exception as error:
        # Not the error itself, since a library's message may quote a review.
        return NightscoreError(describe_error(error))


if __name__ == "__main__":
    serve_requests(_handle_request)
