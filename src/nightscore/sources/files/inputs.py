"""The types of input. Heavy imports are deferred, because most runs only compute digests."""

import hashlib
import json
import os
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from nightscore.errors import InputError
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.files.compression import check_decompressed_size, limit_decompressed_size
from nightscore.sources.limits import get_max_decompressed_bytes

if TYPE_CHECKING:
    import pandas as pd

    from nightscore.sources.raw_table import RawTable

# A path in the IMDB layout, such as train/pos/12_9.txt. The groups are the id and the label.
CORPUS_FILE_PATTERN = re.compile(r"(?:^|/)((?:(?:train|test)/)?(pos|neg|unsup)/[^/.][^/]*)\.txt$")


class Input(ABC):
    """The data of one load. `name` contains no secret, so it can be logged and stored."""

    name: str

    @cached_property
    def digest(self) -> str:
        """The hex SHA-256 of the content."""
        hasher = hashlib.sha256()
        with translate_read_errors(self.name):
            for block in self._iter_content():
                hasher.update(block)
        return hasher.hexdigest()

    @abstractmethod
    def _iter_content(self) -> Iterator[bytes]: ...


class File(Input):
    """An input that is one sequence of bytes."""

    @abstractmethod
    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Open the file as a seekable binary stream, without decompressing it."""

    def get_modified_time(self) -> datetime:
        """Return when the file was last written, or the current time if that is unknown."""
        return datetime.now(UTC)

    def get_max_content_bytes(self) -> int | None:
        """Return the limit for the decompressed content, unless the file's own size sets it."""
        return None

    def _iter_content(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(lambda: stream.read(1 << 20), b"")


@dataclass
class LocalFile(File):
    """A file on the local file system."""

    name: str
    path: Path

    def open(self) -> IO[bytes]:
        return self.path.open("rb")

    def get_modified_time(self) -> datetime:
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)


@dataclass(repr=False)
class RemoteFile(File):
    """A file on an fsspec file system. It has no repr, because `location` may hold a secret."""

    name: str
    filesystem: Any
    location: str

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._local_path.open("rb") as stream:
            yield stream

    @cached_property
    def _local_path(self) -> Path:
        """Download the file once, so that the digest matches the content that is read."""
        from nightscore.sources.files.remote import download_file

        return download_file(self.filesystem, self.location, self.name, owner=self)


@dataclass
class ZipMember(File):
    """A file inside a zip archive."""

    name: str
    archive: File
    member: str

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with open_zip_archive(self.archive) as (archive, _):
            yield _open_member(archive, archive.getinfo(self.member))

    def get_modified_time(self) -> datetime:
        with open_zip_archive(self.archive) as (archive, _):
            date_time = archive.getinfo(self.member).date_time
        # A tool that records no time writes 1980, or an invalid date.
        with suppress(ValueError):
            if date_time[0] > 1980:
                return datetime(*date_time).astimezone(UTC)
        return self.archive.get_modified_time()

    def get_max_content_bytes(self) -> int:
        # Members that are compressed themselves divide the archive's limit by their sizes.
        with open_zip_archive(self.archive) as (archive, limit):
            total_bytes = sum(member.file_size for member in archive.infolist())
            return limit * archive.getinfo(self.member).file_size // max(total_bytes, 1)


class Corpus(Input):
    """One review per file, in directories named pos, neg and unsup."""

    @abstractmethod
    def iter_files(self) -> Iterator[tuple[str, IO[bytes]]]:
        """Yield each review's path, which matches `CORPUS_FILE_PATTERN`, and its content."""

    def _iter_content(self) -> Iterator[bytes]:
        for path, stream in self.iter_files():
            yield os.fsencode("/".join(path.split("/")[-2:])) + b"\0"
            yield from iter(lambda: stream.read(1 << 16), b"")  # noqa: B023
            yield b"\0"


@dataclass
class DirectoryCorpus(Corpus):
    """A corpus in a local directory."""

    name: str
    paths: list[Path]

    def iter_files(self) -> Iterator[tuple[str, IO[bytes]]]:
        for path in self.paths:
            with path.open("rb") as stream:
                yield path.absolute().as_posix(), stream


@dataclass
class ZipCorpus(Corpus):
    """A corpus inside a zip archive."""

    name: str
    archive: File
    members: list[str]

    def iter_files(self) -> Iterator[tuple[str, IO[bytes]]]:
        with open_zip_archive(self.archive) as (archive, _):
            for member in self.members:
                yield member, _open_member(archive, archive.getinfo(member))


@dataclass(repr=False, eq=False)
class DataFrameInput(Input):
    """A pandas DataFrame or Series. It has no repr, because that would quote review text."""

    frame: pd.DataFrame | pd.Series
    name: str = "DataFrame"

    def read_table(self) -> RawTable:
        """Open the DataFrame as a raw table."""
        from nightscore.sources.formats.dataframe import read_dataframe

        return read_dataframe(self.frame)

    def _iter_content(self) -> Iterator[bytes]:
        # Rows are serialized one by one, so that the digest does not depend on the batch size.
        for index, batch in enumerate(self.read_table().batches):
            if index == 0:
                yield json.dumps(batch.cells.column_names).encode()
            for row in zip(*batch.cells.to_pydict().values(), strict=True):
                yield json.dumps(row).encode()


@contextmanager
def open_zip_archive(file: File) -> Iterator[tuple[zipfile.ZipFile, int]]:
    """Yield the archive, and the limit for the sum of its members' sizes.

    Raises:
        InputError: The declared sizes exceed the limit. `zipfile` never reads beyond them.
    """
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        archive_bytes = stream.seek(0, os.SEEK_END)
        check_decompressed_size(archive_bytes, sum(info.file_size for info in archive.infolist()))
        yield archive, get_max_decompressed_bytes(archive_bytes)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise InputError("the archive is password-protected. Extract it first.")
    return limit_decompressed_size(archive.open(member), member.compress_size, member.file_size)
