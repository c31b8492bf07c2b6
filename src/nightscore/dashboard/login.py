"""Requires a password before any request or WebSocket reaches Streamlit."""

import asyncio
import hmac
import secrets
from urllib.parse import parse_qs, quote

from itsdangerous import BadSignature, TimestampSigner
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_FAILED_LOGIN_DELAY_SECONDS = 1
_SESSION_SECONDS = 14 * 24 * 3600
_MAX_FORM_BYTES = 4096
_HEALTH_PATH = "/_stcore/health"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
# A reverse proxy adds one of these, and can expose a loopback port to the network.
_PROXY_HEADER_PREFIXES = ("forwarded", "x-forwarded-", "x-real-ip", "via")
_LOGIN_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>nightscore</title>
<style>
  form { display: grid; gap: 0.6em; max-width: 20em; margin: 22vh auto; font: 16px system-ui }
  input, button { font: inherit; padding: 0.5em; border: 1px solid #8888; border-radius: 0.4em }
  button { background: #2a6fb0; color: white; cursor: pointer }
</style>
<form method="post">
  <h2>nightscore</h2>
  <label for="password">Password</label>
  <input id="password" name="password" type="password" autocomplete="current-password" autofocus>
  <button>Log in</button>
  <p role="alert">%s</p>
</form>
"""


class LoginMiddleware:
    """Serves a login form, and keeps the login in a signed cookie until the server restarts.

    Args:
        app: The application to protect.
        password: The expected password.
        port: Part of the cookie's name, since browsers share cookies between ports.
        trusts_loopback: Whether a direct request to a loopback name needs no login.
    """

    def __init__(self, app: ASGIApp, password: str, port: int, trusts_loopback: bool) -> None:
        self._app = app
        self._password = password.encode()
        self._cookie_name = f"nightscore_{port}"
        self._trusts_loopback = trusts_loopback
        self._signer = TimestampSigner(secrets.token_bytes())
        # Serializes attempts, so that the delay limits their rate across all clients.
        self._attempt_lock = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler: ASGIApp
        if scope["type"] == "lifespan" or self._is_authorized(HTTPConnection(scope)):
            handler = self._app
        elif scope["type"] == "websocket":
            handler = WebSocketClose()
        elif scope["method"] == "POST":
            handler = await self._check_password(Request(scope, receive))
        else:
            handler = _build_login_page()
        await handler(scope, receive, send)

    def _is_authorized(self, connection: HTTPConnection) -> bool:
        if connection.scope["path"] == _HEALTH_PATH:
            return True
        # The name is checked because DNS rebinding lets any website connect to loopback.
        if (
            self._trusts_loopback
            and connection.url.hostname in _LOOPBACK_NAMES
            and not any(name.startswith(_PROXY_HEADER_PREFIXES) for name in connection.headers)
        ):
            return True
        try:
            self._signer.unsign(connection.cookies.get(self._cookie_name, ""), _SESSION_SECONDS)
        except BadSignature:
            return False
        return True

    async def _check_password(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_FORM_BYTES:
                return Response(status_code=413)
        password = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        async with self._attempt_lock:
            if not hmac.compare_digest(password.encode(), self._password):
                await asyncio.sleep(_FAILED_LOGIN_DELAY_SECONDS)
                return _build_login_page("Incorrect password.")
        # Relative, so that it stays on this host and under a proxy's path prefix.
        page_name = quote(request.url.path.rpartition("/")[2])
        response = RedirectResponse(f"./{page_name}?{request.url.query}".removesuffix("?"), 303)
        response.set_cookie(
            self._cookie_name,
            self._signer.sign("session").decode(),
            _SESSION_SECONDS,
            secure=request.url.scheme == "https",
            httponly=True,
        )
        return response


def _build_login_page(error_message: str = "") -> Response:
    return HTMLResponse(_LOGIN_PAGE % error_message, 401, {"Cache-Control": "no-store"})
