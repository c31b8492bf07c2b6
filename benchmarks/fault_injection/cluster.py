"""An embedded server on a disk of its own, which a round can crash and fill."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg2
from sqlalchemy import URL

from nightscore.settings import Settings
from nightscore.sql.database import Database
from nightscore.sql.embedded.pid_file import find_postmaster
from nightscore.sql.embedded.server import EmbeddedServer
from nightscore.sql.migrate import migrate_schema

ROUND_DATABASE = "round"

_DISK_BYTES = 4 << 30


class _RoundDatabase(Database):
    """Uses a database that can be copied from a template, in place of the default one."""

    @property
    def url(self) -> URL:
        return super().url.set(database=ROUND_DATABASE)


class Cluster:
    """The home and server of one lane. With `has_own_disk`, the home is a tmpfs."""

    def __init__(self, home: Path, has_own_disk: bool) -> None:
        self.home, self.has_own_disk = home, has_own_disk
        self.server = EmbeddedServer(home)

    @contextmanager
    def keep_running(self) -> Iterator[None]:
        """Create the home and start the server."""
        self.home.mkdir()
        with ExitStack() as stack:
            if self.has_own_disk:
                options = f"size={_DISK_BYTES},mode=700"
                subprocess.check_call(["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.home])
                stack.callback(subprocess.call, ["umount", "--lazy", self.home])
            stack.enter_context(self.server.keep_running())
            yield

    @contextmanager
    def open_database(self) -> Iterator[Database]:
        """Connect to the round's database and migrate it, as every command does."""
        settings = Settings(home=self.home, database_url=None, time_zone=None)
        with closing(_RoundDatabase(settings, self.server)) as database:
            with database.transaction() as transaction:
                migrate_schema(transaction)
            yield database

    def execute_sql(self, statement: str, name: str = ROUND_DATABASE) -> list[tuple[Any, ...]]:
        """Execute `statement` in the database `name`, and return its rows."""
        url, options = self.server.url, "-c search_path=nightscore -c TimeZone=UTC"
        with closing(
            psycopg2.connect(dbname=name, user=url.username, options=options, **url.query)
        ) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def copy_database(self, template: str, name: str = ROUND_DATABASE) -> None:
        """Replace the database `name` with a copy of `template`."""
        self.execute_sql(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)", "postgres")
        statement = f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY"
        self.execute_sql(statement, "postgres")

    def kill_server(self) -> None:
        """Send SIGKILL to every process of the server."""
        if postmaster := find_postmaster(self.server.data_directory):
            processes = [postmaster.process, *postmaster.process.children()]
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            while find_postmaster(self.server.data_directory) == postmaster:
                time.sleep(0.002)

    @contextmanager
    def fill_disk(self, free_bytes: int) -> Iterator[None]:
        """Shrink the disk until at most `free_bytes` are left, so that writes fail with ENOSPC."""
        # The kernel refuses a size below the usage, which may grow meanwhile.
        while not self._resize_disk(shutil.disk_usage(self.home).used + free_bytes):
            pass
        try:
            yield
        finally:
            self._resize_disk(_DISK_BYTES)

    def _resize_disk(self, size_bytes: int) -> bool:
        command = ["mount", "-o", f"remount,size={size_bytes}", os.fspath(self.home)]
        return subprocess.call(command, stderr=subprocess.DEVNULL) == 0
