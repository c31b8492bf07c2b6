"""Finds the server process of a data directory from its postmaster.pid."""

from dataclasses import dataclass
from pathlib import Path

import psutil

PID_FILE_NAME = "postmaster.pid"

# The pid file has the start time in whole seconds, taken just after the process started.
_START_TIME_TOLERANCE_SECONDS = 10


@dataclass(frozen=True)
class Postmaster:
    """The main process of a running server.

    Attributes:
        socket_path: The server's socket, through its own mount namespace. Exists only on Linux.
        is_ready: Whether the server has finished starting and is not stopping.
    """

    process: psutil.Process
    socket_path: Path
    is_ready: bool


def find_postmaster(data_directory: Path) -> Postmaster | None:
    """Return the server of `data_directory`, or None if it has no pid file or a stale one.

    A pid file is stale after a crash, when another process may have reused its pid, and in a copy
    of the directory, where it names the server of the original.
    """
    try:
        lines = (data_directory / PID_FILE_NAME).read_text(errors="surrogateescape").split("\n")
        pid, directory, start_time, port, socket_directory = lines[:5]
        process = psutil.Process(int(pid))
        if process.status() == psutil.STATUS_ZOMBIE or process.name() != "postgres":
            return None
        try:
            # A postmaster changes to its data directory, and follows it if it is moved.
            directory = process.cwd()
        except psutil.AccessDenied:
            if abs(process.create_time() - int(start_time)) > _START_TIME_TOLERANCE_SECONDS:
                return None
        if not data_directory.samefile(directory):
            return None
    except FileNotFoundError, ValueError, psutil.NoSuchProcess:
        return None
    socket_path = Path(f"/proc/{pid}/root{socket_directory}/.s.PGSQL.{port}")
    return Postmaster(process, socket_path, is_ready="ready" in map(str.strip, lines[7:]))
