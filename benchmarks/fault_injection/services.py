"""The model process and the mock app store that all workers share."""

import json
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.managers import BaseManager
from typing import Any
from urllib.parse import parse_qs, urlsplit

from nightscore.tasks.scoring.model_client import ModelProcess

FORK_CONTEXT = multiprocessing.get_context("fork")

_PAGE_SIZE = 20


class _ModelManager(BaseManager):
    """Hosts one `ModelProcess`."""


_ModelManager.register("ModelProcess", ModelProcess)


class _SharedModel(ModelProcess):
    """A proxy for the real model process, whose manager outlives the workers."""

    def __init__(self, proxy: Any) -> None:
        super().__init__("cpu")
        self.device, self._proxy = "cpu", proxy

    def start(self) -> None:
        pass

    def predict(self, checksum: str, fetch_archive: Callable[[], bytes], *arguments: Any) -> Any:
        # The worker loads the starter from the package, and never calls the second argument.
        return self._proxy.predict(checksum, bytes, *arguments)


@contextmanager
def serve_model() -> Iterator[ModelProcess]:
    """Yield the starter, in a process that a forked worker can call."""
    with _ModelManager(ctx=FORK_CONTEXT) as manager:
        proxy = manager.ModelProcess("cpu")  # type: ignore[attr-defined]
        proxy.start()
        yield _SharedModel(proxy)


@contextmanager
def serve_steam_reviews(texts: list[str]) -> Iterator[str]:
    """Serve `texts` in pages on loopback, as Steam's API does, and yield the base URL."""
    entries = [
        {
            "recommendationid": str(index),
            "review": text,
            "author": {"steamid": f"player{index}"},
            "timestamp_created": 1_772_000_000 - 7200 * index,
            "voted_up": index % 2 == 0,
        }
        for index, text in enumerate(texts)
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            start = int(parse_qs(urlsplit(self.path).query)["cursor"][0].replace("*", "0"))
            end = start + _PAGE_SIZE
            self.send_response(200)
            self.end_headers()
            page = {"success": 1, "reviews": entries[start:end], "cursor": str(end)}
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # A killed worker resets its connection.
        server.handle_error = lambda *arguments: None  # type: ignore[method-assign]
        process = FORK_CONTEXT.Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            process.kill()
            process.join()
