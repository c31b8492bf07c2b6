"""Loads models from archives, including the starter that ships in the package."""

import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np

from nightscore.models import archive
from nightscore.models.backend.device import is_on_gpu
from nightscore.models.backend.gpu_parity import require_gpu_parity
from nightscore.models.calibration import Calibration
from nightscore.models.catalogue import find_architecture
from nightscore.models.lstm.classifier import restore_lstm
from nightscore.models.model import Model
from nightscore.models.starter import read_starter_member
from nightscore.settings import ScoringMode


def load_model(content: bytes, scoring_mode: ScoringMode = "balanced") -> Model:
    """Load an archive that `Model.to_bytes` wrote. On a GPU, verify its scores against the CPU's.

    Raises:
        InputError: `content` is not a valid archive.
    """
    model = restore_model(partial(archive.read_member, content))
    return replace(model, scoring_mode=scoring_mode)


def load_starter(scoring_mode: ScoringMode = "balanced") -> Model:
    """Return the starter model, which is loaded once for each process and device."""
    return replace(_restore_starter(is_on_gpu()), scoring_mode=scoring_mode)


@cache
def _restore_starter(on_gpu: bool) -> Model:
    """`on_gpu` is only the cache key: a classifier stays on the device on which it first ran."""
    return restore_model(read_starter_member)


def restore_model(read_member: archive.MemberReader) -> Model:
    """Build a model from the archive members that `read_member` returns by name."""
    manifest = archive.parse_manifest(read_member)
    parameters = archive.parse_parameters(read_member, manifest)
    # The catalogue's entry for the default architecture imports its trainer, and so TensorFlow.
    is_default = manifest.architecture == "default"
    restore = restore_lstm if is_default else find_architecture(manifest.architecture).restore
    with archive.translate_archive_errors():
        for name, array in parameters.arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise ValueError(f"array {name!r} has values that are not finite")
        classifier = restore(parameters)
    model = Model(
        manifest.architecture,
        manifest.languages,
        manifest.settings,
        classifier,
        Calibration(manifest.slope, manifest.intercept, manifest.threshold, manifest.boundary),
        reads_unticked_options=manifest.reads_unticked_options or manifest.format == 1,
    )
    # A classifier that did not import Keras is not on the GPU.
    if "keras" in sys.modules and is_on_gpu():
        require_gpu_parity(model)
    return model
