"""Draws the library's progress updates as bars on stderr."""

from threading import Lock

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TaskID

from nightscore.cli.output import sanitize_for_terminal
from nightscore.progress import ProgressUpdate


class ProgressBars:
    """A progress callback that shows one bar for each operation until it finishes."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._task_ids: dict[str, TaskID] = {}
        self._display = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def __call__(self, update: ProgressUpdate) -> None:
        with self._lock:
            if update.operation_id not in self._task_ids:
                self._display.start()
                description = escape(sanitize_for_terminal(update.description))
                task_id = self._display.add_task(description, total=update.total)
                self._task_ids[update.operation_id] = task_id
            self._display.update(self._task_ids[update.operation_id], completed=update.completed)
            if update.is_finished:
                self._display.remove_task(self._task_ids.pop(update.operation_id))
                if not self._task_ids:
                    self._display.stop()
