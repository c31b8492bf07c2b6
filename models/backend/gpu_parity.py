"""Compares a GPU's scores with the CPU's, since a faulty driver gives wrong values, not errors.

The CPU's scores come from a subprocess with no visible GPU, so no operation can be placed on it.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

import numpy as np

from nightscore.errors import NightscoreError
from nightscore.models.architecture import Floats
from nightscore.models.calibration import expit
from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.model import Model
from nightscore.models.text.cleaning import clean_texts

TOLERANCE = 1e-3
_PROBE_TEXTS = (
    "ok",
    "The room was fine, the breakfast less so.",
    "It arrived late and the box was open, though it does work. " * 20,
)
_CPU_SCRIPT = """
import json, sys
from nightscore.models.backend.gpu_parity import compute_probe_values
from nightscore.models.loading import load_model
texts = json.loads(sys.stdin.buffer.readline())
model = load_model(sys.stdin.buffer.read())
print(json.dumps(compute_probe_values(model, texts).tolist()))
"""


def compute_probe_values(model: Model, texts: Sequence[str]) -> Floats:
    """Return the probabilities of positive and, in a cascade, of every output of every network."""
    if not isinstance(cascade := model.classifier, CascadeClassifier):
        return model.predict_positive_probability(texts)
    tokens = cascade.vocabulary.encode(clean_texts(texts))
    outputs = [cascade.run_network(name, tokens) for name in cascade.networks]
    return expit(
        np.hstack([array for output in outputs for array in (output.review, output.topics)])
    )


def measure_cpu_difference(model: Model, texts: Sequence[str]) -> float:
    """Return the largest difference between this process's probabilities and a CPU process's."""
    process = subprocess.run(
        [sys.executable, "-P", "-c", _CPU_SCRIPT],
        input=json.dumps(list(texts)).encode() + b"\n" + model.to_bytes(),
        capture_output=True,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
    )
    if process.returncode:
        cause = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NightscoreError(f"Cannot verify the GPU's scores on the CPU: {cause}")
    expected = json.loads(process.stdout.splitlines()[-1])
    return float(np.max(abs(compute_probe_values(model, texts) - expected)))


def require_gpu_parity(model: Model) -> None:
    """Raise NightscoreError unless the GPU's scores are within `TOLERANCE` of the CPU's."""
    difference = measure_cpu_difference(model, _PROBE_TEXTS)
    if not difference <= TOLERANCE:  # NaN fails too.
        raise NightscoreError(
            f"The GPU's scores differ from the CPU's by {difference:.3g}, and the tolerance is "
            f"{TOLERANCE:g}. Check its driver and CUDA libraries, or set NIGHTSCORE_DEVICE=cpu."
        )
