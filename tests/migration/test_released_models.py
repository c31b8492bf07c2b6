"""A format-1 archive of each architecture gives the probabilities that it gave when released."""

import json

import pytest

from helpers.released_formats import FIXTURE_DIRECTORY

MODEL_DIRECTORY = FIXTURE_DIRECTORY / "models"
EXPECTED = json.loads((MODEL_DIRECTORY / "expected.json").read_text())


@pytest.mark.parametrize("architecture", EXPECTED["probabilities"])
def test_archive_gives_recorded_probabilities(released, architecture):
    imported = released.run_json("models", "import", MODEL_DIRECTORY / f"{architecture}.zip")

    output = released.run_command(
        "predict", *EXPECTED["texts"], "--model", imported["model_version"], "--json"
    )

    actual = [json.loads(line)["probability"] for line in output.splitlines()]
    assert actual == pytest.approx(EXPECTED["probabilities"][architecture], abs=1e-4)
