"""Detects files whose writer has stalled, which their modification time does not reveal."""

import fcntl
import os
import signal
import sys
from functools import cached_property
from pathlib import Path

import psutil

# In other formats, a file that is cut short cannot be parsed.
_LINE_BASED_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson")


class WriterDetector:
    """Finds the writers of local files. Only Linux reveals them."""

    def is_open_for_writing(self, path: Path) -> bool:
        """Return whether a process that can be detected has `path` open for writing."""
        has_writer = _probe_with_lease(path)
        return os.path.realpath(path) in self._open_paths if has_writer is None else has_writer

    @cached_property
    def _open_paths(self) -> set[str]:
        return {
            file.path
            for process in psutil.process_iter(["open_files"])
            for file in process.info["open_files"] or []
            if getattr(file, "mode", "r") != "r"
        }


def may_have_hidden_writer(path: Path) -> bool:
    """Return whether `path` is another user's file that ends within a line."""
    try:
        if path.suffix.lower() not in _LINE_BASED_SUFFIXES or _is_own_file(path):
            return False
        with path.open("rb") as file:
            file.seek(-2, os.SEEK_END)
            # In UTF-16, a zero byte may follow the line break.
            is_terminated = file.read().rstrip(b"\0").endswith((b"\n", b"\r"))
    except OSError:
        return False
    return not is_terminated and _probe_with_lease(path) is None


def _is_own_file(path: Path) -> bool:
    return path.stat().st_uid == os.getuid()


def _probe_with_lease(path: Path) -> bool | None:
    """Return whether any process, in any container, has `path` open for writing, if that is known.

    The kernel refuses a read lease on such a file. It grants leases only to the file's owner, and
    only on some file systems.
    """
    if sys.platform != "linux":
        return None
    try:
        with path.open("rb") as file:
            # A writer that opens the file meanwhile causes a signal. The default, SIGIO, is fatal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False
