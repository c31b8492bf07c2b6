"""A private Postgres server that runs for as long as any client is using it."""

import fcntl
import hashlib
import os
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil
from sqlalchemy import URL

from nightscore.atomic_write import write_atomically
from nightscore.errors import NightscoreError
from nightscore.postgres import DEFAULT_PORT, DRIVER_NAME
from nightscore.sql.embedded.configuration import (
    CONFIGURATION_FILE_NAME,
    HBA_RULES,
    SUPERUSER,
    configure_new_cluster,
    format_configuration,
)
from nightscore.sql.embedded.pid_file import PID_FILE_NAME, Postmaster, find_postmaster
from nightscore.sql.embedded.privileges import get_unprivileged_command
from nightscore.sql.embedded.programs import get_program_path

# Allows for crash recovery during a large load, and for the checkpoint at shutdown.
_TIMEOUT_SECONDS = 600
# After a crash of the postmaster, its backends exit when they next check for interrupts.
_BACKEND_EXIT_TIMEOUT_SECONDS = 20
_POLL_INTERVAL_SECONDS = 0.003


class EmbeddedServer:
    """The Postgres server of one home directory.

    All state is in files, so instances in any process or thread can control the same server.
    """

    def __init__(self, home: Path) -> None:
        self._directory = home / "postgres"
        self.data_directory = self._directory / "data"
        self.log_path = home / "logs" / "postgres.log"
        self._shared_port_path = self._directory / "shared-port"
        # Every server process inherits an exclusive `flock` on this file.
        self._server_lock_path = self._directory / "server.lock"
        # A socket path is limited to about 100 bytes, so it cannot be under `home`.
        home_hash = hashlib.sha256(os.fsencode(home)).hexdigest()[:16]
        self._socket_directory = Path(f"/tmp/nightscore-{os.geteuid()}-{home_hash}")

    @property
    def url(self) -> URL:
        """The superuser's URL, through the Unix socket."""
        address = {"host": str(self._socket_directory), "port": str(self._port)}
        return URL.create(DRIVER_NAME, SUPERUSER, database="postgres", query=address)

    @property
    def shared_port(self) -> int | None:
        """The loopback port on which the server listens, or None if it has only a Unix socket."""
        try:
            return int(self._shared_port_path.read_text())
        except FileNotFoundError:
            return None

    def has_cluster(self) -> bool:
        """Return whether the data directory has been initialized."""
        return self.data_directory.exists()

    @contextmanager
    def keep_running(self) -> Iterator[None]:
        """Start the server if necessary. The last client to exit stops it, unless it is shared.

        Each client holds a shared `flock`, which the kernel releases if its process is killed.
        The lock belongs to the open file, so clients in one process are also counted separately.
        """
        self._directory.mkdir(mode=0o700, exist_ok=True)
        with _hold_file_lock(self._directory / "users.lock", fcntl.LOCK_SH) as client_lock:
            self.start()
            try:
                yield
            finally:
                with self._hold_control_lock():
                    # Raised if another client holds the lock.
                    with suppress(BlockingIOError):
                        fcntl.flock(client_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        if self.shared_port is None:
                            self._stop()
                    fcntl.flock(client_lock, fcntl.LOCK_UN)

    def start(self) -> None:
        """Start the server if it is not running, and wait until it accepts connections."""
        with self._hold_control_lock():
            if not self.has_cluster():
                self._create_cluster()
            for _ in self._poll("accept connections"):
                postmaster = find_postmaster(self.data_directory)
                if postmaster is None:
                    self._launch_postmaster()
                    return
                if postmaster.is_ready and not self._link_socket(postmaster):
                    # A server creates its socket only when it starts.
                    self._stop()
                elif postmaster.is_ready and self._accepts_connections():
                    return

    def set_shared_port(self, port: int | None) -> None:
        """Restart the server to listen on the loopback `port`, or with None on no TCP port.

        While it has a shared port, the server keeps running after the last client exits.
        """
        if port == self.shared_port:
            return
        with self._hold_control_lock():
            self._stop()
            if port is None:
                self._shared_port_path.unlink(missing_ok=True)
            else:
                with write_atomically(self._shared_port_path) as file:
                    file.write(str(port).encode())
            self.write_configuration()
        try:
            self.start()
        except NightscoreError:
            self.set_shared_port(None)
            raise

    def get_program_path(self, name: str) -> Path:
        """Return the path of a bundled program, such as "pg_dump", of the cluster's version."""
        return get_program_path(name, self.data_directory)

    def write_configuration(self) -> None:
        """Write the settings and access rules, which apply at the next start or reload."""
        settings = format_configuration(self._socket_directory, self._port, bool(self.shared_port))
        for name, content in ((CONFIGURATION_FILE_NAME, settings), ("pg_hba.conf", HBA_RULES)):
            # An unchanged file is not rewritten, so that the server can start on a full disk.
            if content != self._read_configuration(name):
                with write_atomically(self.data_directory / name) as file:
                    file.write(content.encode())

    @property
    def _port(self) -> int:
        return self.shared_port or DEFAULT_PORT

    @property
    def _socket_path(self) -> Path:
        return self._socket_directory / f".s.PGSQL.{self._port}"

    def _hold_control_lock(self) -> AbstractContextManager[int]:
        """Return the lock that serializes creating, starting and stopping the server."""
        return _hold_file_lock(self._directory / "control.lock", fcntl.LOCK_EX)

    def _read_configuration(self, name: str) -> str:
        path = self.data_directory / name
        return path.read_text() if path.exists() else ""

    def _create_cluster(self) -> None:
        # Renamed when complete, so that an interrupted initdb leaves no partial data directory.
        staging_directory = self._directory / "unfinished"
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir(mode=0o700)
        self._run_program(
            "initdb",
            staging_directory,
            f"--username={SUPERUSER}",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
        )
        configure_new_cluster(staging_directory)
        staging_directory.rename(self.data_directory)

    def _launch_postmaster(self) -> None:
        """Start a server, and return when it accepts connections."""
        deadline = time.monotonic() + _BACKEND_EXIT_TIMEOUT_SECONDS
        while self._has_server_process():
            if time.monotonic() > deadline:
                raise NightscoreError(
                    f"{self.data_directory} is in use by a Postgres server that this process "
                    "cannot reach, such as one in another container. Stop that server, or set "
                    "NIGHTSCORE_DATABASE_URL in both places."
                )
            time.sleep(_POLL_INTERVAL_SECONDS)
        # Postgres refuses to start if the pid in one of its lock files is any live process.
        (self.data_directory / PID_FILE_NAME).unlink(missing_ok=True)
        self._create_socket_directory()
        for path in self._socket_directory.iterdir():
            path.unlink()
        # In a copy of a shared home, the port belongs to the original.
        if str(self._socket_directory) not in self._read_configuration(CONFIGURATION_FILE_NAME):
            self._shared_port_path.unlink(missing_ok=True)
        self.write_configuration()
        with self._server_lock_path.open("w") as server_lock:
            fcntl.flock(server_lock, fcntl.LOCK_EX)
            # pg_ctl's own wait polls only ten times a second.
            self._run_program(
                "pg_ctl", self.data_directory, "start", "--no-wait", lock=server_lock.fileno()
            )
        for _ in self._poll("accept connections"):
            if (postmaster := find_postmaster(self.data_directory)) and postmaster.is_ready:
                return
            if not self._has_server_process():
                raise NightscoreError(
                    f"The embedded Postgres exited while starting. See {self.log_path}."
                )

    def _stop(self) -> None:
        if postmaster := find_postmaster(self.data_directory):
            with suppress(psutil.NoSuchProcess):
                # SIGINT requests a fast shutdown, which ends with a checkpoint.
                postmaster.process.send_signal(signal.SIGINT)
            for _ in self._poll("stop"):
                if not find_postmaster(self.data_directory):
                    break
            shutil.rmtree(self._socket_directory, ignore_errors=True)

    def _has_server_process(self) -> bool:
        """Return whether any process, in any pid namespace, is using the data directory."""
        try:
            with _hold_file_lock(self._server_lock_path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def _create_socket_directory(self) -> None:
        self._socket_directory.mkdir(mode=0o700, exist_ok=True)
        attributes = self._socket_directory.lstat()
        if attributes.st_uid != os.geteuid() or attributes.st_mode != stat.S_IFDIR | 0o700:
            raise NightscoreError(
                f"{self._socket_directory} must be a directory with mode 0700 that the current "
                "user owns. Remove it."
            )

    def _link_socket(self, postmaster: Postmaster) -> bool:
        """Make the running server's socket available at `url`, and return whether it is.

        The server may have another /tmp than this process, as under systemd's PrivateTmp.
        """
        self._create_socket_directory()
        if not self._socket_path.is_socket() and postmaster.socket_path.is_socket():
            self._socket_path.unlink(missing_ok=True)
            self._socket_path.symlink_to(postmaster.socket_path)
        return self._socket_path.is_socket()

    def _accepts_connections(self) -> bool:
        # The pid file still says "ready" during recovery from the crash of a backend.
        command = [
            *(str(self.get_program_path("pg_isready")), "--quiet", "--dbname=postgres"),
            *(f"--host={self._socket_directory}", f"--port={self._port}"),
            f"--username={SUPERUSER}",
        ]
        return subprocess.run(command).returncode == 0

    def _poll(self, action: str) -> Iterator[None]:
        """Yield at growing intervals, and raise after `_TIMEOUT_SECONDS`."""
        start_time = time.monotonic()
        while (elapsed_seconds := time.monotonic() - start_time) < _TIMEOUT_SECONDS:
            yield
            time.sleep(min(_POLL_INTERVAL_SECONDS + elapsed_seconds / 20, 0.2))
        raise NightscoreError(
            f"The embedded Postgres did not {action} within {_TIMEOUT_SECONDS} s. "
            f"See {self.log_path}."
        )

    def _run_program(
        self, name: str, data_directory: Path, *arguments: str, lock: int | None = None
    ) -> None:
        """Run a bundled program without root privileges. It inherits the file descriptor `lock`."""
        command_prefix, owner_uid = get_unprivileged_command()
        if data_directory.stat().st_uid != owner_uid:
            subprocess.run(["chown", "-R", str(owner_uid), data_directory], check=True)
        self.log_path.parent.mkdir(mode=0o700, exist_ok=True)
        with self.log_path.open("a") as log:
            process = subprocess.run(
                [*command_prefix, self.get_program_path(name), *arguments],
                env={"PGDATA": str(data_directory), "PATH": os.defpath},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=() if lock is None else (lock,),
            )
        if process.returncode:
            raise NightscoreError(
                f"The embedded Postgres failed: {name} exited with status {process.returncode}. "
                f"See {self.log_path}."
            )


@contextmanager
def _hold_file_lock(path: Path, operation: int) -> Iterator[int]:
    """Hold a `flock` on `path`, and yield its file descriptor."""
    with path.open("w") as file:
        fcntl.flock(file, operation)
        try:
            yield file.fileno()
        finally:
            # A forked child shares the lock, and would keep it after the file is closed.
            fcntl.flock(file, fcntl.LOCK_UN)
