import json
import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
import safetensors.numpy

from nightscore.errors import InputError
from nightscore.models.archive import read_manifest
from nightscore.models.loading import load_model
from nightscore.models.starter import read_starter_archive
from nightscore.sentiment import TOPICS


def replace_member(content, name, transform):
    buffer = BytesIO()
    with ZipFile(BytesIO(content)) as old, ZipFile(buffer, "w") as new:
        for member in old.namelist():
            new.writestr(
                member, transform(old.read(member)) if member == name else old.read(member)
            )
    return buffer.getvalue()


def set_manifest_fields(**fields):
    return "manifest.json", lambda content: json.dumps(json.loads(content) | fields)


def set_array(name, array):
    return "weights.safetensors", lambda content: safetensors.numpy.save(
        safetensors.numpy.load(content) | {name: array}
    )


def test_model_round_trips_through_archive(trained, data):
    content = trained.model.to_bytes()
    loaded = load_model(content)
    texts = data.validation.texts
    assert np.array_equal(
        loaded.predict(texts).probability, trained.model.predict(texts).probability
    )
    assert loaded.to_bytes() == content
    manifest = read_manifest(content)
    assert (manifest.architecture, manifest.languages) == ("default", ["en"])
    assert manifest.settings == trained.model.settings


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (set_manifest_fields(format=99), "Upgrade nightscore"),
        (set_manifest_fields(architecture="os:system"), "os:system"),
        (set_manifest_fields(slope="steep"), "fields slope"),
        (set_manifest_fields(topics=["weather"]), "topics are not"),
        (("manifest.json", lambda _: b"[]"), "not a nightscore model"),
        (("parameters.json", lambda _: b"{}"), "corrupt"),
        (("weights.safetensors", lambda content: content[:-9]), "corrupt"),
        (
            set_array("head.bias", np.zeros(7, np.float32)),
            r"head.bias.* has shape \(7,\), expected \(2,\)",
        ),
        (set_array("head.bias", np.full(2, np.nan, np.float32)), "head.bias.* not finite"),
    ],
)
def test_corrupt_archive_is_rejected(trained, transform, message):
    with pytest.raises(InputError, match=message):
        load_model(replace_member(trained.model.to_bytes(), *transform))


@pytest.mark.parametrize("content", [b"", b"review,label\n", b"PK\x05\x06" + bytes(18)])
def test_unrelated_file_is_rejected(content):
    with pytest.raises(InputError, match="not a nightscore model"):
        load_model(content)


def test_starter_archive_is_reproducible_and_under_25_mb():
    content = read_starter_archive()
    assert content == read_starter_archive() and len(content) <= 25_000_000


def test_cascade_round_trips_through_archive(starter):
    content, texts = starter.to_bytes(), ["Friendly staff, filthy room.", "Muy malo"]

    assert load_model(content).predict(texts).to_table() == starter.predict(texts).to_table()
    assert read_manifest(content).topics == list(TOPICS)


def test_reading_manifest_imports_no_training_library():
    script = """
import sys
from nightscore.models import archive, loading, model, starter, training
assert "en" in archive.read_manifest(starter.read_starter_archive()).languages
print(sorted({"tensorflow", "keras", "sklearn"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
