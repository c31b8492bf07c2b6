"""The HTTP client of downloads and store connectors. Its errors never quote a URL or a body."""

import io
import json
import logging
import ssl
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import IO, Any, Self

import httpx

from nightscore import __version__
from nightscore.errors import InputError, TransientError
from nightscore.redaction import redact_url
from nightscore.sources.limits import MAX_JSON_OBJECT_SIZE

RETRY_DELAYS = (1.0, 2.0, 4.0, 8.0)
# For HTTP 429. The sum exceeds five minutes, the period of Steam's rate limit.
RATE_LIMIT_DELAYS = (1.0, 4.0, 16.0, 64.0, 256.0)
# A server that asks for a longer wait is left until the next run.
_MAX_RETRY_AFTER_SECONDS = 360
_CONNECT_TIMEOUT_SECONDS = 20
_PROXY_VARIABLES = "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"


class HttpStatusError(InputError):
    """The server refused a request with a `status` that a retry would not change."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        return f"The server returned HTTP {self.status}."


class _RetryableError(TransientError):
    def __init__(self, message: str, response: httpx.Response | None = None) -> None:
        super().__init__(message)
        self.is_rate_limit = response is not None and response.status_code == 429
        self.retry_after_seconds = _parse_retry_after(response) if response else 0.0


class HttpClient:
    """Sends requests through the environment's proxy, with exponential backoff.

    Args:
        timeout_seconds: The longest wait for the next bytes. A transfer has no total timeout.
        follow_redirects: Must be false where a request body or custom header is a credential.
    """

    def __init__(self, *, timeout_seconds: float, follow_redirects: bool) -> None:
        self.is_retry_enabled = True
        try:
            self._client = httpx.Client(
                # The system's authorities, or SSL_CERT_FILE. The default has only public ones.
                verify=ssl.create_default_context(),
                timeout=httpx.Timeout(timeout_seconds, connect=_CONNECT_TIMEOUT_SECONDS),
                follow_redirects=follow_redirects,
                headers={"User-Agent": f"nightscore/{__version__}"},
            )
        except ImportError:
            raise InputError("A SOCKS proxy requires the package socksio. Install it.") from None
        except ValueError, httpx.InvalidURL:
            raise InputError(f"A proxy URL is invalid. Check {_PROXY_VARIABLES}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def download(self, url: str, file: IO[bytes], headers: Mapping[str, str]) -> None:
        """Replace the content of `file` with the body at `url`, which is sent as it is quoted."""
        self._send_with_retries(
            lambda: self._client.build_request("GET", url, headers=headers), file
        )

    def fetch_json(
        self,
        url: str,
        *,
        params: Mapping[str, str | int] | None = None,
        form: Mapping[str, str] | None = None,
        get_token: Callable[[], str] | None = None,
    ) -> Any:
        """Return the JSON body of a response. An empty body gives an empty object.

        Args:
            url: The URL to request.
            params: Query parameters, which replace those of `url`.
            form: Form fields, which make the request a POST.
            get_token: Returns the bearer token. It is called for each attempt, as tokens expire.
        """

        def build_request() -> httpx.Request:
            headers = {"Authorization": f"Bearer {get_token()}"} if get_token else None
            method = "POST" if form else "GET"
            return self._client.build_request(
                method, url, params=params, data=form, headers=headers
            )

        body = io.BytesIO()
        self._send_with_retries(build_request, body, MAX_JSON_OBJECT_SIZE)
        try:
            return json.loads(body.getvalue().strip() or b"{}")
        except ValueError, RecursionError:
            raise TransientError("The server's response is not valid JSON.") from None

    def _send_with_retries(
        self,
        build_request: Callable[[], httpx.Request],
        body: IO[bytes],
        max_bytes: int | None = None,
    ) -> None:
        for attempt in count():
            try:
                return self._send(build_request, body, max_bytes)
            except _RetryableError as error:
                if not self.is_retry_enabled:
                    raise
                delays = RATE_LIMIT_DELAYS if error.is_rate_limit else RETRY_DELAYS
                retry_after = error.retry_after_seconds
                if retry_after > _MAX_RETRY_AFTER_SECONDS:
                    raise TransientError(
                        f"{error} It asks for a retry after {retry_after:,.0f} s."
                    ) from None
                if attempt >= len(delays):
                    raise TransientError(f"{error} All {attempt + 1} attempts failed.") from None
                time.sleep(retry_after or delays[attempt])
        return None

    def _send(
        self, build_request: Callable[[], httpx.Request], body: IO[bytes], max_bytes: int | None
    ) -> None:
        body.seek(0)
        body.truncate()
        try:
            response = self._client.send(build_request(), stream=True)
            try:
                _check_status(response)
                for block in response.iter_bytes():
                    body.write(block)
                    if max_bytes and body.tell() > max_bytes:
                        raise InputError(f"The response is over the limit of {max_bytes:,} bytes.")
            finally:
                response.close()
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise _translate_error(error) from None


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if status in (408, 429) or response.is_server_error:
        raise _RetryableError(f"The server returned HTTP {status}.", response)
    if not response.is_success:
        raise HttpStatusError(status)


def _parse_retry_after(response: httpx.Response) -> float:
    """Return the seconds in the Retry-After header, which is a number or a date, or else 0."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    try:
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except ValueError, TypeError:
        return 0.0


def _translate_error(error: Exception) -> InputError | TransientError:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return InputError(
                f"The server's TLS certificate is not trusted ({cause.verify_message}). For a "
                "private certificate authority, set SSL_CERT_FILE to its PEM file."
            )
        cause = cause.__cause__ or cause.__context__
    match error:
        case httpx.InvalidURL() | httpx.UnsupportedProtocol() | UnicodeError():
            return InputError("The URL is invalid.")
        case httpx.TooManyRedirects():
            return InputError("The server redirects in a loop. Check the URL.")
        case httpx.ProxyError():
            return _RetryableError(f"The proxy refused the request. Check {_PROXY_VARIABLES}.")
    return _RetryableError(f"The request failed ({type(error).__name__}).")


def _redact_log_record(record: logging.LogRecord) -> bool:
    """Redact the URL that httpx logs for each request."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            redact_url(str(value)) if isinstance(value, httpx.URL) else value
            for value in record.args
        )
    return True


logging.getLogger("httpx").addFilter(_redact_log_record)
