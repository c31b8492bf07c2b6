"""`Client` methods that start work in a detached process."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from threading import Thread

from nightscore.api.base import BaseClient
from nightscore.atomic_write import write_atomically
from nightscore.errors import NightscoreError
from nightscore.progress import ProgressUpdate
from nightscore.results.browsing import RetrainingProgress
from nightscore.settings import Settings, create_home_directory

_PROGRESS_PATH = Path("logs", "retrain-progress.json")


class BackgroundMethods(BaseClient):
    def start_retraining(self, *, force: bool = False) -> Path:
        """Run `retrain` in a process that outlives this one, and return the path of its log.

        `list_runs(kind="retrain")` shows its status. Only one process trains at a time.

        Args:
            force: Train even if there are too few new labels.
        """
        create_home_directory(self.settings)
        log_path = self.settings.home / "logs" / "retrain.log"
        log_path.parent.mkdir(mode=0o700, exist_ok=True)
        script = f"from {__name__} import _run_retraining; _run_retraining()"
        with log_path.open("a") as log_file:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", script],
                stdin=subprocess.PIPE,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        assert process.stdin
        # Through a pipe, because other users can read a command line and the settings hold secrets.
        with process.stdin:
            pickle.dump((self.settings, force), process.stdin)
        _write_progress(self.settings, process_id=process.pid, description="Starting")
        # Reaps the process when it exits.
        Thread(target=process.wait, daemon=True).start()
        return log_path

    def get_retraining_progress(self) -> RetrainingProgress | None:
        """Return the step or the error of the last `start_retraining`, or None if it finished."""
        try:
            content = (self.settings.home / _PROGRESS_PATH).read_bytes()
            progress = RetrainingProgress.model_validate_json(content)
            if not progress.has_failed:
                os.kill(progress.process_id, 0)
        except OSError:
            return None
        return progress


def _write_progress(settings: Settings, **fields: object) -> None:
    progress = RetrainingProgress.model_validate({"process_id": os.getpid()} | fields)
    with write_atomically(settings.home / _PROGRESS_PATH) as file:
        file.write(progress.model_dump_json().encode())


def _run_retraining() -> None:
    """The entry point of the detached process, whose standard output is the log."""
    from nightscore.api.client import Client

    settings, force = pickle.load(sys.stdin.buffer)

    def report_progress(update: ProgressUpdate) -> None:
        if update.is_finished:
            _write_progress(settings, description="Running")
        else:
            fraction = min(update.completed / update.total, 1) if update.total else None
            _write_progress(settings, description=update.description, fraction=fraction)

    try:
        with Client(settings, progress=report_progress) as client:
            print(client.retrain(force=force).model_dump_json())
    except NightscoreError as error:
        _write_progress(settings, description=str(error), has_failed=True)
        sys.exit(str(error))
    (settings.home / _PROGRESS_PATH).unlink(missing_ok=True)
