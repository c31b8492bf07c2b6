"""An HTTP server on loopback, whose responses come from a function."""

import json
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from nightscore.sources import http_client


@dataclass
class Response:
    """`body` is bytes, an iterator of bytes, or a value to encode as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(
            method=self.command,
            target=self.path,
            path=url.path,
            query=dict(parse_qsl(url.query)),
            form=dict(parse_qsl(content.decode())),
            headers=self.headers,
        )
        self.server.requests.append(request)
        response = self.server.respond(request)
        response = response if isinstance(response, Response) else Response(body=response)
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        body = response.body
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        for block in [body] if isinstance(body, bytes) else body:
            self.wfile.write(block)

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def backoff_delays(monkeypatch):
    """The delays that the HTTP client asks for. It does not wait."""
    delays = []
    monkeypatch.setattr(http_client, "time", SimpleNamespace(sleep=delays.append))
    return delays


@pytest.fixture
def serve_http(backoff_delays, monkeypatch):
    """A function that starts a server with `url`, `requests` and a replaceable `respond`."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with ExitStack() as stack:

        def start_server(respond, ssl_context=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
            if ssl_context:
                server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
            server.respond, server.requests = respond, []
            server.url = f"http{'s' if ssl_context else ''}://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            return server

        yield start_server
