import json
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        status = 400 if server.refuses(message) else server.status
        server.paths.append(self.path)
        if status == 200:
            server.bodies.append(message)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def new_receiver():
    """A function that starts a webhook on loopback. `bodies` holds the messages it accepted."""
    with ExitStack() as stack:

        def start_receiver(scheme="json"):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.bodies, server.paths, server.status = [], [], 200
            server.refuses = lambda message: len(message) > 2000
            server.url = f"{scheme}://hook:hunter2@127.0.0.1:{server.server_port}/"
            Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start_receiver


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()
