"""The model archive: a zip file of JSON and safetensors, with no executable content.

Archives are stored in users' databases, so every release must read every earlier format. Format 2
adds the output labels and the decision threshold to the manifest, and the vocabulary member.
"""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import safetensors.numpy
from pydantic import BaseModel, Field, FiniteFloat, JsonValue, ValidationError
from safetensors import SafetensorError

from nightscore.errors import InputError
from nightscore.models.architecture import Parameters
from nightscore.sentiment import TOPICS, Sentiment, Tone

type MemberReader = Callable[[str], bytes]

FORMAT_VERSION = 2
_MANIFEST_MEMBER = "manifest.json"
_VALUES_MEMBER = "parameters.json"
# The value "pieces", apart from the others so that they stay short enough to read and edit.
_VOCABULARY_MEMBER = "vocabulary.json"
_ARRAYS_MEMBER = "weights.safetensors"
_MAX_MEMBER_BYTES = 2**31
_ENCRYPTED_FLAG = 1


class Manifest(BaseModel):
    """A model's metadata and calibration, which can be read without loading its classifier."""

    format: int = FORMAT_VERSION
    architecture: str
    languages: list[str]
    settings: dict[str, JsonValue]
    classes: list[Sentiment] = list(Sentiment)
    # Both are empty in a model that gives only sentiment.
    tones: list[Tone] = []
    topics: list[str] = []
    slope: FiniteFloat
    intercept: FiniteFloat
    threshold: float = Field(0.5, gt=0, lt=1)
    # These two keep the scores of a model that was trained in format 1.
    boundary: FiniteFloat = 0.0
    reads_unticked_options: bool = False


def serialize_members(manifest: Manifest, parameters: Parameters) -> dict[str, bytes]:
    """Return the content of each member of the archive."""
    # safetensors ignores strides, so a transposed view must be copied first.
    arrays = {name: array.copy("C") for name, array in parameters.arrays.items()}
    values = dict(parameters.values)
    vocabulary = {"pieces": values.pop("pieces")} if "pieces" in values else {}
    return {
        _MANIFEST_MEMBER: manifest.model_dump_json(indent=2).encode(),
        _VALUES_MEMBER: json.dumps(values, ensure_ascii=False, indent=2).encode(),
        _VOCABULARY_MEMBER: json.dumps(vocabulary, ensure_ascii=False).encode(),
        _ARRAYS_MEMBER: safetensors.numpy.save(arrays),
    }


def write_archive(manifest: Manifest, parameters: Parameters) -> bytes:
    """Return the archive's bytes, which are equal for equal arguments."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in serialize_members(manifest, parameters).items():
            # A default ZipInfo has a fixed date, which keeps the checksum reproducible.
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return buffer.getvalue()


def read_manifest(content: bytes) -> Manifest:
    """Return an archive's manifest. Raise InputError if it is invalid or of a newer format."""
    return parse_manifest(partial(read_member, content))


def parse_manifest(read: MemberReader) -> Manifest:
    """Return the manifest among the members that `read` gives. See `read_manifest`."""
    with translate_archive_errors():
        fields = json.loads(read(_MANIFEST_MEMBER))
        if fields["format"] > FORMAT_VERSION:
            raise InputError(
                f"The model is in format {fields['format']}, and this version reads formats up "
                f"to {FORMAT_VERSION}. Upgrade nightscore."
            )
        manifest = Manifest.model_validate(fields)
        outputs = (manifest.classes, manifest.tones or list(Tone), manifest.topics or list(TOPICS))
        if outputs != (list(Sentiment), list(Tone), list(TOPICS)):
            raise ValueError("its classes, tones or topics are not those of this version")
        return manifest


def parse_parameters(read: MemberReader, manifest: Manifest) -> Parameters:
    """Return the classifier's parameters. Raise InputError if they are invalid."""
    with translate_archive_errors():
        values = json.loads(read(_VALUES_MEMBER))
        if manifest.format > 1:
            values |= json.loads(read(_VOCABULARY_MEMBER))
        return Parameters(values, safetensors.numpy.load(read(_ARRAYS_MEMBER)))


@contextmanager
def translate_archive_errors() -> Iterator[None]:
    """Convert the errors that a corrupt or unrelated file causes into InputError."""
    read_errors = (BadZipFile, zlib.error, EOFError, NotImplementedError, SafetensorError)
    try:
        yield
    except (*read_errors, LookupError, TypeError, ValueError) as error:
        cause = str(error)
        if isinstance(error, ValidationError):
            names = dict.fromkeys(".".join(map(str, item["loc"])) for item in error.errors())
            cause = f"invalid or missing fields {', '.join(names)}"
        raise InputError(
            f"The file is not a nightscore model, or it is corrupt: {cause}. "
            "Expected an archive written by `nightscore models export`."
        ) from error


def read_member(content: bytes, name: str) -> bytes:
    """Return the member `name` of an archive. Call this within `translate_archive_errors`."""
    with ZipFile(BytesIO(content)) as archive:
        member = archive.getinfo(name)
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise ValueError(f"{name} is encrypted")
        if member.file_size > _MAX_MEMBER_BYTES:
            raise ValueError(
                f"{name} has {member.file_size:,} bytes, and the limit is {_MAX_MEMBER_BYTES:,}"
            )
        return archive.read(member)
