"""docker-compose.yml as Compose resolves it, with its commands run as local processes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from helpers.services import PrefectApi, find_free_port, run_process, wait_for_page
from helpers.support import (
    ROOT,
    build_environment,
    execute_sql,
    fetch_column,
    generate_jargon_reviews,
    run_command,
    wait_until,
    write_labelled_csv,
)

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")

PASSWORDS = {
    "POSTGRES_PASSWORD": "postgressecret",
    "PREFECT_PASSWORD": "prefectsecret",
    "NIGHTSCORE_DASHBOARD_PASSWORD": "dashboardsecret",
}


def resolve_compose_config(directory, **variables):
    for name in ("docker-compose.yml", "Dockerfile"):
        shutil.copy(ROOT / name, directory)
    lines = (ROOT / ".env.example").read_text().splitlines()
    lines += [f"{name}={value}" for name, value in variables.items()]
    (directory / ".env").write_text("\n".join(lines))
    command = ["docker-compose", "--profile", "gpu", "config"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_compose_requires_passwords_and_publishes_only_on_loopback(tmp_path):
    assert "set it in .env" in resolve_compose_config(tmp_path).stderr
    services = yaml.safe_load(resolve_compose_config(tmp_path, **PASSWORDS).stdout)["services"]
    assert [name for name in services if "profiles" in services[name]] == ["gpu-worker"]
    for name, service in services.items():
        assert all("127.0.0.1" in str(port) for port in service.get("ports", []))
        assert name == "setup" or (service["healthcheck"] and service["restart"] != "no")


class ComposeStack:
    """Runs services with the containers' names, ports and directories swapped for local ones."""

    def __init__(self, directory, database, exit_stack, **variables):
        self._directory, self._exit_stack = directory, exit_stack
        config = resolve_compose_config(directory, **PASSWORDS, **variables).stdout
        self._services = yaml.safe_load(config)["services"]
        self.ports = {port: find_free_port() for port in (4200, 8501)}
        url = database.url.set(drivername="postgresql")
        self.password = url.password or PASSWORDS["POSTGRES_PASSWORD"]
        self._url = url.set(password=self.password).render_as_string(False)

    def _localize_service(self, name):
        """Return the service's command, health check and environment."""
        service, home = self._services[name], self._directory / name
        text = json.dumps(service).replace("0.0.0.0", "127.0.0.1")
        text = text.replace("//prefect:", "//127.0.0.1:").replace("/data", str(home))
        for port, local in (self.ports | {8080: find_free_port()}).items():
            text = text.replace(f":{port}/", f":{local}/").replace(f'"{port}"', f'"{local}"')
        service = json.loads(text)
        env = build_environment(home) | service["environment"]
        env |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}",
            "PREFECT_HOME": str(home / "prefect"),
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "NIGHTSCORE_DATABASE_URL": self._url,
            "NIGHTSCORE_DEVICE": "cpu",
            "no_proxy": "127.0.0.1",
        }
        (home / "inbox").mkdir(parents=True, exist_ok=True)
        return service["command"], service.get("healthcheck", {}).get("test", [])[1:], env

    def get_env(self, name):
        return self._localize_service(name)[2]

    def start_service(self, name):
        command, health_check, env = self._localize_service(name)
        log = self._directory / f"{name}.log"
        process = self._exit_stack.enter_context(
            run_process(command, env, log, cwd=self._directory / name)
        )
        if not health_check:
            assert process.wait() == 0
            return
        wait_for_page(process, health_check[-1].split("'")[1])
        subprocess.run(health_check, env=env, check=True)


def test_schedule_fires_and_retraining_runs_on_the_gpu_pool(database, tmp_path):
    with ExitStack() as exit_stack:
        stack = ComposeStack(
            tmp_path,
            database,
            exit_stack,
            # The sixth field is the second.
            NIGHTSCORE_NIGHTLY_CRON="* * * * * */20",
            NIGHTSCORE_RETRAIN_CRON="0 4 29 2 *",
            NIGHTSCORE_TIME_ZONE="Europe/Berlin",
        )
        stack.start_service("prefect")
        stack.start_service("setup")
        api = PrefectApi(stack.ports[4200], "nightscore:prefectsecret")
        assert PrefectApi(stack.ports[4200], "a:b").client.post("/flows/filter").status_code == 401
        deploy = ["prefect", "--no-prompt", "deploy", "--all"]
        subprocess.run(
            deploy, env=stack.get_env("setup"), cwd=ROOT, check=True, capture_output=True
        )
        assert_deployments_registered(api)

        inbox = Path(stack.get_env("cpu-worker")["NIGHTSCORE_HOME"], "inbox")
        write_labelled_csv(inbox / "a.csv", generate_jargon_reviews(600))
        nightly = f"/deployments/{api.get_deployment('nightly/scheduled')['id']}"
        api.client.post(f"{nightly}/pause_deployment").raise_for_status()
        stack.start_service("cpu-worker")
        api.client.post(f"{nightly}/resume_deployment").raise_for_status()
        wait_until(
            lambda: any(r["state_type"] != "SCHEDULED" for r in api.list_objects("flow_runs")),
            180,
            1,
        )
        api.client.post(f"{nightly}/pause_deployment").raise_for_status()
        finished_query = "SELECT status FROM runs WHERE status <> 'running'"
        assert wait_until(lambda: fetch_column(database, finished_query), 300, 1)[0] == "succeeded"
        assert fetch_column(database, "SELECT count(*) FROM scores") == [600]

        gpu_pool_env = stack.get_env("cpu-worker") | {"NIGHTSCORE_USE_GPU_POOL": "true"}
        short_timeout_env = gpu_pool_env | {"NIGHTSCORE_WORKER_WAIT_SECONDS": "1"}
        assert (
            "No worker of the GPU pool"
            in run_command(short_timeout_env, "retrain", status=1).stderr
        )
        stack.start_service("gpu-worker")
        job = {"env": {"NIGHTSCORE_USE_GPU_POOL": "true"}}
        manual = f"/deployments/{api.get_deployment('retrain/manual')['id']}"
        api.client.patch(manual, json={"job_variables": job}).raise_for_status()
        assert api.run_deployment("retrain/manual")["type"] == "COMPLETED"
        assert execute_sql(database, "SELECT model_version, count(*) FROM scores GROUP BY 1") == [
            (2, 600)
        ]
        new_file = write_labelled_csv(tmp_path / "b.csv", generate_jargon_reviews(5, seed=9))
        run_command(gpu_pool_env, "run", new_file, "--source", "second")
        assert fetch_column(database, "SELECT count(*) FROM scores") == [605]
        pools = [
            r["work_pool_name"]
            for r in api.list_objects("flow_runs")
            if r["state_name"] == "Completed"
        ]
        assert pools.count("nightscore-gpu") == 3
        stack.start_service("dashboard")

        summaries = str(api.list_objects("artifacts"))
        assert all(part in summaries for part in ("Validation", "| scored | 600 |", "was promoted"))
        stored = [
            api.list_objects(kind) for kind in ("logs", "artifacts", "flow_runs", "task_runs")
        ]
        stored += [api.list_objects("deployments"), execute_sql(database, "TABLE runs")]
    all_output = str(stored) + "".join(log.read_text() for log in tmp_path.glob("*.log"))
    for secret in (*PASSWORDS.values(), stack.password, "zorped", "blatted"):
        assert secret not in all_output


def assert_deployments_registered(api):
    pools = {
        "nightly/scheduled": "cpu",
        "score/manual": "cpu",
        "retrain/scheduled": "cpu",
        "retrain/manual": "cpu",
        "digest/scheduled": "cpu",
        "score-on-gpu/gpu": "gpu",
        "train-on-gpu/gpu": "gpu",
    }
    assert len(api.list_objects("deployments")) == len(pools)
    for name, pool in pools.items():
        deployment = api.get_deployment(name)
        assert deployment["work_pool_name"] == f"nightscore-{pool}" and not deployment["pull_steps"]
    [schedule] = api.get_deployment("retrain/scheduled")["schedules"]
    assert (
        schedule["schedule"].items() >= {"cron": "0 4 29 2 *", "timezone": "Europe/Berlin"}.items()
    )
    [schedule] = api.get_deployment("digest/scheduled")["schedules"]
    assert not schedule["active"]
    manual = api.get_deployment("retrain/manual")
    assert manual["parameters"] == {"force": True}
    assert manual["parameter_openapi_schema"]["properties"]["from_scratch"]["type"] == "boolean"
