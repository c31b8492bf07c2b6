"""Lists and downloads the files of HTTP and fsspec URLs, such as s3://bucket/reviews/*.csv."""

import errno
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.redaction import redact_url, split_url_chain
from nightscore.sources.errors import ReadError
from nightscore.sources.http_client import HttpClient, HttpStatusError

# A server may generate an export before it sends the first byte.
INACTIVITY_TIMEOUT_SECONDS = 300.0
_HTTP_SCHEMES = ("http", "https")


class _HttpFileSystem:
    """Replaces fsspec's HTTP client, which has a total timeout and ignores proxy variables."""

    def get_file(self, url: str, local_path: str) -> None:
        """Download `url`, with any headers that fsspec's configuration has for its scheme."""
        options = fsspec.config.conf.get("http", {}) | fsspec.config.conf.get(_get_scheme(url), {})
        headers = options.get("client_kwargs", {}).get("headers", {}) | options.get("headers", {})
        with (
            HttpClient(timeout_seconds=INACTIVITY_TIMEOUT_SECONDS, follow_redirects=True) as client,
            Path(local_path).open("wb") as file,
        ):
            client.download(url, file, headers)


def list_remote_files(url: str, is_data_path: Callable[[str], bool]) -> list[tuple[str, Any, str]]:
    """Return the redacted name, file system and location of each file that `url` matches."""
    name = redact_url(url)
    *outer_urls, inner_url = split_url_chain(url)
    archive_owner = None
    if _get_scheme(inner_url) in _HTTP_SCHEMES:
        # A chain of bare protocols, such as simplecache::, selects nothing inside the file.
        if not any("://" in outer_url for outer_url in outer_urls):
            return [(name, _HttpFileSystem(), inner_url)]
        archive_owner = _HttpFileSystem()
        archive_path = download_file(archive_owner, inner_url, name, owner=archive_owner)
        url = "::".join([*outer_urls, archive_path.as_uri()])
    with _translate_remote_errors(name):
        filesystem, location = fsspec.url_to_fs(url)
        if archive_owner:
            # The downloaded archive must live as long as the file system that reads it.
            filesystem.archive_owner = archive_owner
        if filesystem.isfile(location):
            return [(name, filesystem, location)]
        is_directory = filesystem.isdir(location)
        matches = filesystem.find(location) if is_directory else filesystem.glob(location)
        if not matches and not is_directory:
            raise FileNotFoundError
        root = location if is_directory else re.sub(r"[^/]*[*?[].*", "", location)
        return [
            (redact_url(filesystem.unstrip_protocol(match)), filesystem, match)
            for match in sorted(matches)
            if is_data_path(match.removeprefix(root)) and (is_directory or filesystem.isfile(match))
        ]


def download_file(filesystem: Any, location: str, name: str, *, owner: object) -> Path:
    """Download to a private temporary file, which is deleted when `owner` is collected."""
    descriptor, local_path = tempfile.mkstemp(prefix="nightscore-")
    weakref.finalize(owner, Path(local_path).unlink, missing_ok=True)
    os.close(descriptor)
    with _translate_remote_errors(name):
        filesystem.get_file(location, local_path)
    return Path(local_path)


def _get_scheme(url: str) -> str:
    return url.partition("://")[0].lower()


@contextmanager
def _translate_remote_errors(name: str) -> Iterator[None]:
    """Replace file system errors, whose messages may contain the URL's secrets."""
    try:
        yield
    except HttpStatusError as error:
        reason = "no such file. " if error.status == 404 else ""
        raise ReadError(name, f"{reason}{error} Check the URL and its credentials.") from None
    except InputError as error:
        raise ReadError(name, str(error)) from None
    except TransientError as error:
        # The request has been retried, so a flow must not multiply the attempts.
        raise NightscoreError(f"{name}: the download failed. {error}") from None
    except ImportError as error:
        raise ReadError(name, f"the URL scheme requires another package. {error}") from None
    except FileNotFoundError:
        raise ReadError(name, "no such file or directory.") from None
    except PermissionError:
        raise ReadError(name, "permission denied. Check the credentials.") from None
    except ValueError:
        raise ReadError(name, "the URL is invalid, or fsspec does not support it.") from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            # The caller's `translate_read_errors` names the directory that is full.
            raise
        if (status := getattr(error, "status", None)) in (400, 401, 403, 410):
            raise ReadError(name, f"the server returned HTTP {status}. Check the URL.") from None
        raise TransientError(f"{name}: the download failed ({type(error).__name__}).") from None
