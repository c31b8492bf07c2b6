"""Long-running processes that tests start on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

from helpers.support import wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_process(command, env, log, **options):
    """Run `command` with its output in the file `log`. Stop it and its children on exit."""
    with log.open("a") as output:
        process = psutil.Popen(
            [*map(str, command)],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            children = process.children(recursive=True)
            process.terminate()
            psutil.wait_procs([process], timeout=30)
            for remaining in (process, *children):
                with suppress(psutil.NoSuchProcess):
                    remaining.kill()
        print(f"--- {log.name}\n{log.read_text()[-4000:]}")


def wait_for_page(process, url):
    def is_responding():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    wait_until(is_responding, interval_seconds=0.5)


def wait_for_exit(processes):
    def has_exited(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return wait_until(lambda: all(map(has_exited, processes)), 60)


def get_listening_addresses(process):
    return {
        connection.laddr.ip
        for member in (process, *process.children(recursive=True))
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


class RetryingTransport(httpx.HTTPTransport):
    """Retries the 503 that Prefect returns while its SQLite is locked, as its own client does."""

    def handle_request(self, request):
        for delay_seconds in range(5):
            response = super().handle_request(request)
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                return response
            response.close()
            time.sleep(delay_seconds)
        return super().handle_request(request)


class PrefectApi:
    def __init__(self, port, credentials):
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api",
            auth=tuple(credentials.split(":")),
            trust_env=False,
            timeout=60,
            transport=RetryingTransport(),
        )

    def list_objects(self, kind):
        return self.client.post(f"/{kind}/filter", json={}).raise_for_status().json()

    def get_deployment(self, name):
        return self.client.get(f"/deployments/name/{name}").raise_for_status().json()

    def run_deployment(self, name, **parameters):
        """Create a flow run, and return its final state."""
        path = f"/deployments/{self.get_deployment(name)['id']}/create_flow_run"
        flow_run = self.client.post(path, json={"parameters": parameters}).raise_for_status().json()

        def get_final_state():
            state = self.client.get(f"/flow_runs/{flow_run['id']}").json()["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return wait_until(get_final_state, 400, interval_seconds=1)
