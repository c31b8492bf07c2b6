"""Times the dashboard's pages in Chromium, each in a new tab with an empty cache."""

import time

from helpers.browser import PAGE_PATHS, launch_chromium, serve_dashboard, wait_until_rendered
from pipeline_parts.measurement import measure_process

_FURTHER_PAGE_PATHS = [
    *("overview?period=all", "topics?period=all", "overview?product=Product+1"),
    *("reviews?text=update+crash&period=all", "reviews?text=质量&period=all"),
    *("reviews?topic=content&country=JP", "reviews?product=Product+200&period=all"),
    "reviews?text=zzz+matches+nothing",
]
_SEARCH_MESSAGE = "Searching the reviews"
_IS_FINISHED_OR_SEARCHING = f"""() => document.body.textContent.includes('{_SEARCH_MESSAGE}')
    || document.querySelector('[data-test-script-state="notRunning"]')"""


def measure_pages(reporter, home):
    """Print the time until each page is fully drawn, and the server's memory."""
    if reporter.is_skipped("page"):
        return
    with (
        reporter.report_failure("page"),
        serve_dashboard(home.env) as (server, url),
        launch_chromium() as browser,
    ):
        reporter.report_call("page: the server's first", _measure_page, server, browser, url)
        for path in PAGE_PATHS + _FURTHER_PAGE_PATHS:
            reporter.report_call(f"page: {path}", _measure_page, server, browser, f"{url}/{path}")


def _measure_page(server, browser, url):
    with browser.new_page() as page:
        start_time = time.perf_counter()
        with measure_process(server) as measurement:
            page.goto(url)
            page.locator("h1").wait_for()
            page.wait_for_function(_IS_FINISHED_OR_SEARCHING)
            if not (is_searching := page.get_by_text(_SEARCH_MESSAGE).count()):
                wait_until_rendered(page)
        if not is_searching:
            return measurement
        # A long search shows its first results, and continues.
        wait_until_rendered(page)
        return f"{measurement}, searching until {time.perf_counter() - start_time:.1f} s"
