import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from helpers.services import find_free_port
from helpers.support import build_environment, execute_sql, fetch_column, run_command
from nightscore import Client, Settings
from nightscore.errors import NightscoreError
from nightscore.sql.database import database_exists, open_database
from nightscore.sql.embedded.server import EmbeddedServer

root_only = pytest.mark.skipif(os.geteuid() != 0, reason="requires root")


@pytest.fixture
def home(tmp_path):
    parent = tmp_path / "a private, directory's name" / ("long" * 30)
    parent.mkdir(parents=True, mode=0o700)
    return parent / "my home"


def get_postmaster(home):
    path = home / "postgres" / "data" / "postmaster.pid"
    return psutil.Process(int(path.read_text().split()[0])) if path.exists() else None


def test_server_runs_while_in_use_without_tcp_port_or_wider_permissions(home):
    modes = {parent: parent.stat().st_mode for parent in home.parents}
    with open_database(Settings(home=home)) as first:
        with open_database(Settings(home=home)) as second:
            execute_sql(second, "INSERT INTO incoming (text) VALUES ('kept')")
        assert fetch_column(first, "SELECT text FROM incoming") == ["kept"]
        assert get_postmaster(home).net_connections("inet") == []
        for directory in (home, Path(first.url.query["host"])):
            assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert get_postmaster(home) is None
    assert modes == {parent: parent.stat().st_mode for parent in home.parents}


def test_clients_with_different_homes_run_separate_servers(tmp_path):
    homes = [tmp_path / "first", tmp_path / "second"]
    query = "SELECT text FROM incoming"
    with Client(Settings(home=homes[0])) as first:
        execute_sql(first.database, "INSERT INTO incoming (text) VALUES ('first')")
        with Client(Settings(home=homes[1])) as second:
            assert second.sql(query).empty
            first_postmaster, second_postmaster = map(get_postmaster, homes)
            assert first_postmaster != second_postmaster
        assert list(map(get_postmaster, homes)) == [first_postmaster, None]
        assert first.sql(query)["text"].tolist() == ["first"]
    assert get_postmaster(homes[0]) is None


@pytest.mark.parametrize("closed_index", [0, 1])
def test_closing_one_client_keeps_server_running_for_another(home, closed_index):
    with Client(Settings(home=home)) as first, Client(Settings(home=home)) as second:
        assert first.database.url == second.database.url
        postmaster = get_postmaster(home)
        (first, second)[closed_index].close()
        # A query would restart a stopped server, so compare the process instead.
        assert postmaster is not None and get_postmaster(home) == postmaster
    assert get_postmaster(home) is None


def test_database_exists_creates_nothing(home):
    settings = Settings(home=home)
    assert not database_exists(settings)
    assert not home.exists()
    with open_database(settings):
        pass
    assert database_exists(settings)
    assert get_postmaster(home) is None


def test_concurrent_first_commands_use_one_server(home):
    with ThreadPoolExecutor(3) as pool:
        processes = list(
            pool.map(
                lambda _: run_command(build_environment(home), "sql", "SELECT 1 AS a"), range(3)
            )
        )
    assert [run.stdout for run in processes] == ["a\n1\n"] * 3
    assert get_postmaster(home) is None


def test_killed_client_does_not_keep_server_running(home):
    script = (
        "import os\n"
        "from nightscore import Client\n"
        "client = Client()\nclient.database\nos.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-P", "-c", script], env=build_environment(home))
    assert get_postmaster(home)
    run_command(build_environment(home), "status")
    assert get_postmaster(home) is None


def test_server_restarts_after_crash_with_committed_data(home):
    with open_database(Settings(home=home)) as database:
        execute_sql(database, "INSERT INTO incoming (text) VALUES ('kept')")
        server = get_postmaster(home)
        for process in [server, *server.children()]:
            process.send_signal(signal.SIGKILL)
        assert fetch_column(database, "SELECT text FROM incoming") == ["kept"]


@root_only
def test_root_falls_back_to_setpriv_without_user_namespaces(home, tmp_path):
    run_command(build_environment(home), "status")
    program_directory = tmp_path / "program_directory"
    program_directory.mkdir()
    (program_directory / "unshare").symlink_to(shutil.which("false"))
    env = build_environment(home) | {"PATH": f"{program_directory}:{os.environ['PATH']}"}
    assert run_command(env, "sql", "SELECT 1 AS a").stdout == "a\n1\n"
    assert (home / "postgres" / "data").stat().st_uid != 0
    run_command(build_environment(home), "status")


@root_only
def test_unprivileged_user_runs_server_directly():
    # The capability lets the user read a Python installation in root's private directories.
    setpriv_command = [
        *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
        *("--securebits=+no_setuid_fixup", "--inh-caps=+dac_read_search"),
        "--ambient-caps=+dac_read_search",
    ]
    with tempfile.TemporaryDirectory() as directory:
        os.chown(directory, 65534, 65534)
        command = [
            *setpriv_command,
            Path(sys.executable).with_name("nightscore"),
            "sql",
            "SELECT 1 AS a",
        ]
        env = build_environment(Path(directory) / "my home")
        process = subprocess.run(command, env=env, capture_output=True, text=True, cwd=directory)
        assert process.stdout == "a\n1\n", process.stderr


def test_copy_of_a_shared_home_runs_its_own_server(home, tmp_path):
    with Client(Settings(home=home)) as original:
        execute_sql(original.database, "INSERT INTO incoming (text) VALUES ('kept')")
        original.share(port=find_free_port())
        try:
            postmaster = get_postmaster(home)
            shutil.copytree(home, tmp_path / "copy")
            with Client(Settings(home=tmp_path / "copy")) as copy:
                assert copy.sql("SELECT text FROM incoming")["text"].tolist() == ["kept"]
                assert get_postmaster(tmp_path / "copy").net_connections("inet") == []
            assert get_postmaster(tmp_path / "copy") is None
            assert get_postmaster(home) == postmaster and postmaster.net_connections("inet")
        finally:
            original.stop_sharing()


def test_stale_pid_file_with_a_reused_pid_is_ignored(home, tmp_path):
    pid_path = home / "postgres" / "data" / "postmaster.pid"
    with open_database(Settings(home=home)):
        other_lines = pid_path.read_text().partition("\n")[2]
    with open_database(Settings(home=tmp_path / "other")):
        other_postmaster = get_postmaster(tmp_path / "other")
        for pid in (other_postmaster.pid, os.getpid()):
            pid_path.write_text(f"{pid}\n{other_lines}")
            with open_database(Settings(home=home)):
                assert get_postmaster(home).pid != pid
        assert get_postmaster(tmp_path / "other") == other_postmaster


def test_server_is_restarted_if_its_socket_directory_was_removed(home):
    with open_database(Settings(home=home)) as first:
        shutil.rmtree(first.url.query["host"])
        with open_database(Settings(home=home)) as second:
            assert fetch_column(first, "SELECT 1") == fetch_column(second, "SELECT 1") == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="requires /proc")
def test_server_with_another_socket_directory_is_used_without_restart(home):
    moved_home = home.with_name("moved")
    with open_database(Settings(home=home)):
        postmaster = get_postmaster(home)
        home.rename(moved_home)
        with open_database(Settings(home=moved_home)) as database:
            assert fetch_column(database, "SELECT 1") == [1]
            assert get_postmaster(moved_home) == postmaster
        shutil.rmtree(database.url.query["host"])
        moved_home.rename(home)


def test_programs_follow_the_version_of_the_data_directory(home):
    server = EmbeddedServer(home)
    server.data_directory.mkdir(parents=True)
    for version in ("16", "18"):
        (server.data_directory / "PG_VERSION").write_text(f"{version}\n")
        command = [server.get_program_path("postgres"), "--version"]
        assert f" {version}." in subprocess.check_output(command, text=True)
    (server.data_directory / "PG_VERSION").write_text("19\n")
    with pytest.raises(NightscoreError, match="created by Postgres 19"), server.keep_running():
        pass
