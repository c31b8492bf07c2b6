"""Writes the weights that student.py saved as the members of the starter's archive.

    python recipe/package.py WEIGHTS_DIRECTORY OUTPUT_DIRECTORY NETWORK_NAME...

This runs in the project's environment. Name the networks smallest first. The result has no
calibration and no escalation rule until calibrate.py has run.
"""

import json
import sys
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file

from nightscore.models.archive import serialize_members
from nightscore.models.calibration import Calibration
from nightscore.models.loading import restore_model
from nightscore.models.lstm.cascade import (
    CascadeClassifier,
    NetworkCalibration,
    QuantizedEmbeddings,
)
from nightscore.models.lstm.layout import NetworkSize, NetworkWeights
from nightscore.models.model import Model
from nightscore.models.text.tokenizer import Vocabulary

LANGUAGES = "ar cs da de en es fa fr id it ja ko nl pl pt ru sv tr vi zh"


def read_network(path: Path) -> NetworkWeights:
    """Read one network. Its dimensions follow from its arrays' shapes."""
    arrays = load_file(path)
    with safe_open(path, "numpy") as file:
        stride = int(file.metadata()["stride"])
    _, embedding, filters = arrays["convolution.kernel"].shape
    size = NetworkSize(
        embedding,
        filters,
        units=len(arrays["lstm0.forward.recurrent_kernel"]),
        stride=stride,
        layers=sum(name.endswith(".forward.bias") for name in arrays),
        review_outputs=len(arrays["review_head.bias"]),
        step_outputs=len(arrays["step_head.bias"]),
    )
    return NetworkWeights.from_named_arrays(size, arrays)


def read_model(weights_directory: Path, names: list[str]) -> Model:
    """Return the uncalibrated model of the networks `names`."""
    classifier = CascadeClassifier(
        Vocabulary(json.loads((weights_directory / "vocabulary.json").read_text("utf-8"))),
        QuantizedEmbeddings(**load_file(weights_directory / "embeddings.safetensors")),
        {name: read_network(weights_directory / f"{name}.safetensors") for name in names},
        dict.fromkeys(names, NetworkCalibration()),
        escalations=[],
    )
    return Model("default", LANGUAGES.split(), {}, classifier, Calibration())


def read_members(directory: Path) -> Model:
    """Return the model whose archive is unpacked in `directory`."""
    return restore_model(lambda name: (directory / name).read_bytes())


def write_members(model: Model, output_directory: Path) -> None:
    """Write the archive of `model`, unpacked."""
    members = serialize_members(model.manifest, model.classifier.get_parameters())
    for name, content in members.items():
        (output_directory / name).write_bytes(content)


if __name__ == "__main__":
    write_members(read_model(Path(sys.argv[1]), sys.argv[3:]), Path(sys.argv[2]))
