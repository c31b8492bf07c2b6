"""Helpers that serve the dashboard and drive it in headless Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from helpers.services import find_free_port, run_process, wait_for_page
from helpers.support import COMMAND

PAGE_PATHS = ["overview", "topics", "reviews", "dip", "disagreements", "models", "runs", "try"]
CHROMIUM_PATH = shutil.which("chromium") or shutil.which("google-chrome")
_LOOPBACK_ONLY_FLAG = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_TIMEOUT_MILLISECONDS = 120_000
expect.set_options(timeout=_TIMEOUT_MILLISECONDS)


@contextmanager
def serve_dashboard(env):
    """Run `nightscore dashboard` with `env`, and yield its process and URL."""
    port = find_free_port()
    with (
        TemporaryDirectory() as log_directory,
        run_process(
            [COMMAND, "dashboard", "--port", port], env, Path(log_directory, "dashboard")
        ) as process,
    ):
        url = f"http://127.0.0.1:{port}"
        wait_for_page(process, f"{url}/_stcore/health")
        yield process, url


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM_PATH, args=[_LOOPBACK_ONLY_FLAG]
        )
        yield browser
        browser.close()


def open_page(page, url):
    page.goto(url)
    page.get_by_test_id("stMainBlockContainer").locator("h1").first.wait_for()
    wait_until_rendered(page)


@contextmanager
def drop_rerun_requests(page):
    """Discard the block's rerun requests, as Streamlit does when a newer request supersedes one."""
    page.evaluate(
        """() => {
            window.originalSend = WebSocket.prototype.send;
            window.droppedCount = 0;
            WebSocket.prototype.send = () => { window.droppedCount++ };
        }"""
    )
    yield
    page.wait_for_function("() => window.droppedCount > 0")
    page.evaluate("() => { WebSocket.prototype.send = window.originalSend }")


def wait_until_rendered(page):
    page.wait_for_function(
        """() => document.querySelector('[data-test-script-state="notRunning"]')
            && !document.querySelector('[data-testid="stSkeleton"]')
            && [...document.querySelectorAll('[data-testid="stVegaLiteChart"]')]
                .every(chart => chart.querySelector('canvas, svg.marks'))""",
        timeout=_TIMEOUT_MILLISECONDS,
    )
    assert not page.get_by_test_id("stException").count()
