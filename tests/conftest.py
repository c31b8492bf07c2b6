"""Every test that needs Postgres gets a database of its own, copied from a migrated template.

The server is the embedded one, or the one in TEST_DATABASE_URL, whose user must be a superuser.
"""

import os
import sys
from contextlib import ExitStack
from uuid import uuid4

import pytest
import sqlalchemy

from helpers.http_server import backoff_delays, serve_http  # noqa: F401
from nightscore import Client
from nightscore.cli.main import main
from nightscore.settings import Settings
from nightscore.sql.database import open_database
from nightscore.sql.embedded.server import EmbeddedServer
from nightscore.tasks.scoring.model_client import ModelProcess


def pytest_configure():
    for name in [name for name in os.environ if name.startswith(("NIGHTSCORE_", "PREFECT_"))]:
        del os.environ[name]


@pytest.fixture(autouse=True)
def _use_private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTSCORE_HOME", str(tmp_path / "home"))


class Server:
    def __init__(self, url):
        self.url = url
        self._engine = sqlalchemy.create_engine(
            url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
        )

    def execute(self, statement):
        with self._engine.connect() as connection:
            connection.exec_driver_sql(statement)

    def create_database(self, template="template0"):
        """Return the new database's URL."""
        name = f"test_{uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url.set(database=name, drivername="postgresql")

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.database} WITH (FORCE)")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if url := os.environ.get("TEST_DATABASE_URL"):
        yield Server(sqlalchemy.make_url(url).set(drivername="postgresql+psycopg2"))
        return
    embedded = EmbeddedServer(tmp_path_factory.mktemp("server"))
    with embedded.keep_running():
        server = Server(embedded.url)
        server.execute("ALTER SYSTEM SET fsync = off")
        server.execute("SELECT pg_reload_conf()")
        yield server


def _open_database(url, home, **settings):
    return open_database(Settings(home=home, database_url=url.render_as_string(False), **settings))


@pytest.fixture(scope="session")
def template(server, tmp_path_factory):
    url = server.create_database()
    with _open_database(url, tmp_path_factory.mktemp("template")):
        pass
    yield url.database
    server.drop_database(url)


@pytest.fixture
def new_database(server, template, tmp_path):
    """A function that creates and opens a database with the given settings."""
    with ExitStack() as stack:

        def create_database(**settings):
            url = server.create_database(template)
            stack.callback(server.drop_database, url)
            (tmp_path / "home" / "inbox").mkdir(parents=True, exist_ok=True)
            return stack.enter_context(_open_database(url, tmp_path / "home", **settings))

        yield create_database


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture
def client(database):
    """A client with the settings of `database`."""
    with Client(database.settings) as client:
        yield client


@pytest.fixture(scope="session")
def model():
    """One process for all tests, since each start costs an import of TensorFlow."""
    with ModelProcess("cpu") as process:
        yield process


@pytest.fixture
def cli(database, monkeypatch, capsys):
    """A function that runs a command in this process, on `database`, and returns its output."""
    monkeypatch.setenv("NIGHTSCORE_DATABASE_URL", database.settings.database_url.get_secret_value())

    def run_cli(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["nightscore", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capsys.readouterr()
        assert exit.value.code == status, output.err
        return output

    return run_cli
