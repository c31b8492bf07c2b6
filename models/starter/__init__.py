"""The starter model, which ships as the unpacked members of its archive.

Recalibrating it then changes one small file, and not the weights. This module imports quickly.
"""

import hashlib
from functools import cache
from importlib.resources import files
from io import BytesIO
from zipfile import ZipFile, ZipInfo

MEMBER_NAMES = ("manifest.json", "parameters.json", "vocabulary.json", "weights.safetensors")


def read_starter_member(name: str) -> bytes:
    """Return the content of one of `MEMBER_NAMES`."""
    return (files(__name__) / name).read_bytes()


def read_starter_archive() -> bytes:
    """Return the starter's archive. It is uncompressed, so its bytes do not depend on zlib."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name in MEMBER_NAMES:
            archive.writestr(ZipInfo(name), read_starter_member(name))
    return buffer.getvalue()


@cache
def compute_starter_checksum() -> str:
    """Return the SHA-256 of `read_starter_archive`, in hexadecimal."""
    return hashlib.sha256(read_starter_archive()).hexdigest()
