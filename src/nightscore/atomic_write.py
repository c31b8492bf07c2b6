"""Replaces a file atomically."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from nightscore.errors import InputError


@contextmanager
def write_atomically(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block succeeds.

    Args:
        path: The destination. A symbolic link is followed.
        mode: The permissions of a new file. An existing file keeps its own.
    """
    target = path.resolve()
    temporary_path = target.parent / f".{target.name}.{uuid4().hex[:8]}.part"
    try:
        temporary_path.touch(mode)
        with temporary_path.open("wb") as file:
            # Before any write, since the existing file may be private.
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary_path)
            yield file
        temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()
