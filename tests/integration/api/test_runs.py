"""The errors of the flow methods, which are raised before a Prefect server starts."""

import socket

import pytest

from helpers.support import EXAMPLE, build_environment, run_command
from nightscore import Client, InputError


@pytest.mark.parametrize(
    ("call_method", "expected_message"),
    [
        (lambda client: client.run([EXAMPLE, "missing.csv"]), "missing.csv"),
        (lambda client: client.run(EXAMPLE, txet="review"), "txet"),
        (lambda client: client.setup(), "PREFECT_API_URL"),
    ],
)
def test_invalid_call_raises_input_error_and_starts_nothing(call_method, expected_message):
    with Client() as client, pytest.raises(InputError, match=expected_message):
        call_method(client)
    assert not client.settings.home.exists()


def test_serve_reports_a_port_that_is_in_use(database):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        env = build_environment(database.settings.home, database, prefect_port=port)
        stderr = run_command(env, "serve", status=1).stderr
    assert f"Cannot listen on port {port}" in stderr
