import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from helpers.services import (
    PrefectApi,
    find_free_port,
    get_listening_addresses,
    run_process,
    wait_for_exit,
)
from helpers.support import (
    COMMAND,
    EXAMPLE,
    build_environment,
    run_command,
    run_json_command,
    wait_until,
)


@contextmanager
def run_serve(env, log):
    with run_process([COMMAND, "serve", "--json"], env, log, cwd=log.parent) as process:

        def read_json_lines():
            assert process.poll() is None
            return [line for line in log.read_text().splitlines() if line.startswith("{")]

        yield process, json.loads(wait_until(read_json_lines, interval_seconds=0.5)[0])


def test_serve_restarts_after_sigkill_is_shared_by_commands_and_stops_on_sigterm(
    tmp_path, serve_http
):
    home, port = tmp_path / "home", find_free_port()
    webhook = serve_http(lambda request: {})
    # The worker runs flows in another directory, where they do not find this file.
    (tmp_path / "nightscore.toml").write_text(
        f'prefect_port = {port}\ntime_zone = "Asia/Tokyo"\n'
        'nightly_cron = "0 2 29 2 *"\nretrain_cron = "0 4 29 2 *"\n'
        f'digest_cron = "0 8 29 2 *"\nalert_rules = [{{url = "{webhook.url}/hook"}}]\n'
    )
    env = build_environment(home) | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
    # The settings of the user's own Prefect server must not reach the private one.
    user_databases = [tmp_path / "from-variable.db", tmp_path / "from-dotenv.db"]
    env["PREFECT_API_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{user_databases[0]}"
    (tmp_path / ".env").write_text(
        f"PREFECT_SERVER_DATABASE_CONNECTION_URL=sqlite+aiosqlite:///{user_databases[1]}\n"
    )
    job_variables = {"env": {"TOKEN": "{{ prefect.variables.token }}"}, "stream_output": True}
    with run_serve(env, tmp_path / "killed") as (process, server_info):
        api = PrefectApi(port, Path(server_info["prefect_login"]).read_text())
        api.client.post("/variables/", json={"name": "token", "value": "x"}).raise_for_status()
        deployment_path = f"/deployments/{api.get_deployment('nightly/scheduled')['id']}"
        api.client.patch(deployment_path, json={"job_variables": job_variables}).raise_for_status()
        children = process.children(recursive=True)
        process.kill()
        process.wait()
        assert children
        wait_for_exit(children)

    with run_serve(env, tmp_path / "serve") as (process, server_info):
        credentials = Path(server_info["prefect_login"]).read_text()
        api = PrefectApi(port, credentials)
        assert api.get_deployment("nightly/scheduled")["job_variables"] == job_variables
        assert api.get_deployment("score/manual")["job_variables"] == {}
        assert not any(path.exists() for path in user_databases)
        assert get_listening_addresses(process) == {"127.0.0.1"}
        assert httpx.get(server_info["prefect"], trust_env=False).is_success
        assert PrefectApi(port, "a:b").client.post("/flows/filter").status_code == 401
        assert "already running" in run_command(env, "serve", status=1).stderr

        shutil.copy(EXAMPLE, server_info["inbox"])
        assert api.run_deployment("nightly/scheduled")["type"] == "COMPLETED"
        status = run_json_command(env, "status")
        assert (status["scored"], status["time_zone"]) == (271, "Asia/Tokyo")
        [schedule] = api.get_deployment("digest/scheduled")["schedules"]
        assert schedule["active"] and schedule["schedule"]["cron"] == "0 8 29 2 *"
        # The nightly run has sent the digest that was due, so the deployment does not repeat it.
        request_count = len(webhook.requests)
        assert api.run_deployment("digest/scheduled")["type"] == "COMPLETED"
        assert len(webhook.requests) == request_count > 0
        run_command(env, "score")
        assert [run["state_type"] for run in api.list_objects("flow_runs")].count("COMPLETED") == 3

        pid = (home / "postgres" / "data" / "postmaster.pid").read_text().split()[0]
        processes = [psutil.Process(int(pid)), *process.children(recursive=True)]
        process.terminate()
        assert process.wait(60) == 0
        wait_for_exit(processes)
    log = (tmp_path / "serve").read_text()
    assert credentials.split(":")[1] not in log and "Traceback" not in log
