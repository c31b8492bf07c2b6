"""Translates read failures into errors that name the input."""

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from nightscore.errors import InputError, TransientError

_CORRUPT_FILE_REASON = "the file is corrupt or truncated. Export or download it again."


class ReadError(InputError):
    """An input cannot be read. `reason` names the cause and the fix."""

    def __init__(self, input_name: str, reason: str) -> None:
        super().__init__(input_name, reason)
        self.input_name = input_name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.input_name}: {self.reason}"


@contextmanager
def translate_read_errors(input_name: str) -> Iterator[None]:
    """Raise the block's read failures as `ReadError`, or as `TransientError` for a full disk.

    Library messages are discarded, because they may quote review text.
    """
    try:
        yield
    except ReadError:
        raise
    except InputError as error:
        reason = str(error)
    except MemoryError:
        reason = "there is not enough memory to read the file. Save it as CSV or JSON Lines."
    except UnicodeError:
        reason = "the text is not in the expected encoding. Pass --encoding NAME."
    except EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError:
        reason = _CORRUPT_FILE_REASON
    except NotImplementedError:
        reason = "the archive is corrupt or its compression is unsupported. Extract it first."
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise TransientError(
                f"{input_name}: the temporary directory is full. Free disk space, or set TMPDIR."
            ) from None
        reason = f"{error.strerror}." if error.errno else _CORRUPT_FILE_REASON
    else:
        return
    raise ReadError(input_name, reason) from None
