"""Decompression with a size limit that stops decompression bombs."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from nightscore.errors import InputError
from nightscore.sources.limits import MAX_COMPRESSION_RATIO, MB, get_max_decompressed_bytes

_OPENERS_BY_MAGIC: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}


def open_decompressed(stream: IO[bytes], max_bytes: int | None) -> IO[bytes]:
    """Return the content of a gzip, bzip2 or xz stream. Any other stream is returned unchanged.

    `max_bytes` replaces the limit that the compressed size implies.
    """
    prefix = read_prefix(stream, 10)
    for magic, opener in _OPENERS_BY_MAGIC.items():
        if re.match(magic, prefix):
            compressed_bytes = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            content = limit_decompressed_size(opener(stream), compressed_bytes, max_bytes)
            # A suspected bomb is drained now, because the parser takes minutes to reach the limit.
            if len(content.read(4 * MB)) > MAX_COMPRESSION_RATIO * stream.tell() / 4:
                while content.read(MB):
                    pass
            content.seek(0)
            return content
    return stream


def read_prefix(stream: IO[bytes], size: int) -> bytes:
    """Return the first `size` bytes of `stream`, and rewind it."""
    stream.seek(0)
    prefix = stream.read(size)
    stream.seek(0)
    return prefix


@contextmanager
def open_random_access(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield `stream`, or a temporary copy if it is compressed.

    Each backward seek in a compressed stream restarts decompression.
    """
    if not isinstance(getattr(stream, "raw", None), _SizeLimitedReader):
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def limit_decompressed_size(
    stream: IO[bytes], compressed_bytes: int, max_bytes: int | None = None
) -> IO[bytes]:
    """Wrap `stream` to raise `InputError` when its size exceeds the limit."""
    return io.BufferedReader(_SizeLimitedReader(stream, compressed_bytes, max_bytes), 1 << 16)


def check_decompressed_size(
    compressed_bytes: int, decompressed_bytes: int, max_bytes: int | None = None
) -> None:
    """Raise `InputError` if `decompressed_bytes` exceeds the limit for `compressed_bytes`.

    `max_bytes` replaces that limit for a member of an archive, which has a share of the archive's.
    """
    limit = get_max_decompressed_bytes(compressed_bytes) if max_bytes is None else max_bytes
    if decompressed_bytes > limit:
        raise InputError(
            f"the content exceeds {limit / MB:,.1f} MB, and so the limit of "
            f"{MAX_COMPRESSION_RATIO} times its compressed size. If the file is valid, save it "
            "uncompressed."
        )


class _SizeLimitedReader(io.RawIOBase):
    def __init__(self, stream: IO[bytes], compressed_bytes: int, max_bytes: int | None) -> None:
        self._stream = stream
        self._max_bytes = max_bytes
        self._compressed_bytes = compressed_bytes

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        check_decompressed_size(self._compressed_bytes, self._stream.tell(), self._max_bytes)
        buffer[: len(data)] = data
        return len(data)
