"""Each command's `--json` output has at least the keys that it had when released."""

import json

import pytest

from helpers.released_formats import FIXTURE_DIRECTORY, collect_keys

EXPECTED_KEYS = json.loads((FIXTURE_DIRECTORY / "json_keys.json").read_text())
SERVER_COMMANDS = ("serve", "setup")


@pytest.mark.parametrize("command_line", [c for c in EXPECTED_KEYS if c not in SERVER_COMMANDS])
def test_command_prints_released_keys(released, command_line):
    output = released.run_command_line(command_line)
    assert collect_keys(output) >= set(EXPECTED_KEYS[command_line])


def test_serve_and_setup_print_released_keys(released):
    outputs = released.run_serve_and_setup()
    for command in SERVER_COMMANDS:
        assert collect_keys(outputs[command]) >= set(EXPECTED_KEYS[command])
