"""The backup file: a ZIP archive whose comment is the SHA-256 of all the bytes before it.

Its members are manifest.json, tables/NAME in COPY's text format, and files/NAME.
"""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from pydantic import BaseModel, JsonValue, ValidationError

from nightscore.atomic_write import write_atomically
from nightscore.errors import InputError

MANIFEST_NAME = "manifest.json"
FORMAT_VERSION = 1

_CHECKSUM_LENGTH = 64
_BLOCK_BYTES = 1 << 20


class Manifest(BaseModel):
    """The content of manifest.json. The field names are stored."""

    format_version: int
    schema_version: str
    created_at: datetime
    review_count: int
    # The names of each table's columns, in the order of its member.
    tables: dict[str, list[str]]
    # The last value of each table's identity column, where one has been generated.
    sequences: list[tuple[str, str, int]]
    files: list[str]
    settings: dict[str, JsonValue]


@contextmanager
def create_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Yield an empty archive that replaces `path` if the block succeeds. A new file is private."""
    with write_atomically(path, 0o600) as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_ZSTANDARD, compresslevel=1) as archive:
            archive.comment = b"0" * _CHECKSUM_LENGTH
            yield archive
        file.flush()
        with Path(file.name).open("rb") as written_file:
            checksum = _compute_checksum(written_file)
        file.seek(-_CHECKSUM_LENGTH, os.SEEK_END)
        file.write(checksum)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def open_archive(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Verify a backup, and yield its archive and manifest.

    Raises:
        InputError: The file is unreadable, damaged, or not a backup that this release can read.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        if _compute_checksum(file) != file.read():
            raise InputError(
                f"{path} is damaged, or is not a nightscore backup: its checksum does not match. "
                "Nothing was changed."
            )
        with zipfile.ZipFile(file) as archive:
            try:
                manifest = Manifest.model_validate_json(archive.read(MANIFEST_NAME))
            except ValidationError:
                manifest = None
            if manifest is None or manifest.format_version > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later release. Upgrade nightscore.")
            yield archive, manifest


def _compute_checksum(file: IO[bytes]) -> bytes:
    """Hash `file` from its start, and stop before its last `_CHECKSUM_LENGTH` bytes."""
    digest = hashlib.sha256()
    content_size = os.fstat(file.fileno()).st_size - _CHECKSUM_LENGTH
    for offset in range(0, content_size, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, content_size - offset)))
    return digest.hexdigest().encode()
