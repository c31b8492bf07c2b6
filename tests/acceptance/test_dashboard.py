"""The dashboard in Chromium. All tests share one database, server and browser."""

import re
import shutil
from datetime import date
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from helpers.browser import (
    CHROMIUM_PATH,
    PAGE_PATHS,
    drop_rerun_requests,
    launch_chromium,
    open_page,
    serve_dashboard,
    wait_until_rendered,
)
from helpers.scored_reviews import LAST_DAY, build_reviews, build_usual_reviews, insert_reviews
from helpers.services import find_free_port, get_listening_addresses, run_process, wait_for_page
from helpers.support import (
    EXAMPLE,
    build_environment,
    execute_sql,
    fetch_column,
    generate_jargon_reviews,
    ingest_file,
    score_reviews,
    write_csv,
    write_labelled_csv,
)
from nightscore import Client, Settings

pytestmark = pytest.mark.skipif(not CHROMIUM_PATH, reason="needs Chromium")

TEXT_WITH_MARKUP = (
    '<img src="/leak"> ![x](/leak) **bold** :red[red] Terrible, useless, the worst ever.'
)
LONG_PRODUCT = "Commercial Bank of Ethiopia, mobile banking for Android"
NGINX_PATH = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass %s;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection "upgrade";
        }
    }
}
"""
FIND_TRUNCATED_TEXT = """() => [...document.querySelectorAll('[data-testid="stApp"] *')]
    .filter(element => element.textContent.trim() && element.clientWidth > 1
        && element.scrollWidth > element.clientWidth + 1
        && getComputedStyle(element).overflowX !== 'visible'
        || element.tagName === 'text' && element.textContent.endsWith('…'))
    .map(element => element.textContent.slice(0, 60))"""


@pytest.fixture(scope="module")
def dashboard(server, template, tmp_path_factory):
    """A running dashboard. Its database is empty until a test uses `reviews`."""
    home, database_url = tmp_path_factory.mktemp("dashboard"), server.create_database(template)
    with (
        Client(Settings(home=home, database_url=database_url.render_as_string(False))) as client,
        serve_dashboard(build_environment(home, client.database)) as (process, url),
        launch_chromium() as browser,
    ):
        assert get_listening_addresses(process) == {"127.0.0.1"}
        context = browser.new_context(timezone_id="America/Denver")
        yield SimpleNamespace(url=url, client=client, database=client.database, context=context)
    server.drop_database(database_url)
    assert process.returncode == 0


@pytest.fixture(scope="module")
def reviews(dashboard, model, tmp_path_factory):
    """Store the sources `example`, `markup`, and the older `shop` and `banks`."""
    database = dashboard.database
    ingest_file(database, EXAMPLE, "example")
    rows = [(index, "2026-12-27", "[link](/leak)", 5, TEXT_WITH_MARKUP) for index in range(25)]
    path = tmp_path_factory.mktemp("reviews") / "a.csv"
    ingest_file(database, write_csv(path, "id,date,product,rating,review", rows), "markup")
    score_reviews(database, model)
    insert_reviews(
        database,
        [
            *build_usual_reviews(app_version="4.1"),
            *build_reviews(30, range(3), "account", app_version="4.2"),
            *build_reviews(60, range(10, 460, 8), source="banks", product=LONG_PRODUCT),
            *build_reviews(10, range(700, 705), "ads", source="banks", product="New bank"),
            *build_reviews(1, 10, source="banks", product="One review"),
        ],
    )


@pytest.fixture
def page(dashboard):
    """A tab with `visit(path)` and `main`. It must request nothing but the dashboard's own URLs."""
    with dashboard.context.new_page() as page:
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.visit = lambda path: open_page(page, f"{dashboard.url}/{path}")
        page.main = page.get_by_test_id("stMain")
        yield page
    assert all(urlsplit(url).hostname == "127.0.0.1" for url in requested_urls)
    assert not [url for url in requested_urls if urlsplit(url).path == "/leak"]


def select_option(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).click()
    page.get_by_role("option", name=option).first.click()


def navigate_to(page, title):
    page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
    expect_title(page, title)


def expect_title(page, title):
    expect(page.main.locator("h1")).to_have_text(title)
    wait_until_rendered(page)


def expect_review_count(page, count):
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(str(count))
    wait_until_rendered(page)


def get_parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def get_marks(page, chart_key, mark_type):
    return page.locator(f".st-key-{chart_key} .role-mark.mark-{mark_type} path")


def test_pages_render_without_reviews(page):
    page.visit("")
    expect(page.main).to_contain_text("There are no reviews yet")
    for title in ("Topics", "Models", "Runs and rejects", "Try and retrain"):
        navigate_to(page, title)


def test_filters_are_in_the_url_and_survive_reload_and_page_change(reviews, page):
    page.visit("overview")
    expect_review_count(page, 299)
    expect(page.get_by_role("dialog")).to_have_count(0)
    select_option(page, "Source", "example")
    expect_review_count(page, 274)
    select_option(page, "Period", "Choose dates")
    page.get_by_test_id("stDateInput").get_by_role("spinbutton").first.click()
    page.keyboard.type("20261220")
    page.keyboard.press("Escape")
    page.main.locator("h1").click()
    expect(page.get_by_test_id("stSidebar")).to_contain_text("20 Dec 2026 to 27 Dec 2026")
    wait_until_rendered(page)
    review_count = page.get_by_test_id("stMetricValue").first.inner_text()
    for title in ("Runs and rejects", "Overview"):
        navigate_to(page, title)
    page.reload()
    expect_review_count(page, review_count)
    assert get_parameters(page) == {
        "source": "example",
        "since": "2026-12-20",
        "until": "2026-12-27",
    }

    # The first page has the filters, and the second does not.
    page.visit("overview")
    for source, title, expected_count in (
        ("example", "Stars against text", 274),
        ("markup", "Runs and rejects", 25),
    ):
        with drop_rerun_requests(page):
            select_option(page, "Source", source)
        navigate_to(page, title)
        navigate_to(page, "Overview")
        expect_review_count(page, expected_count)


def test_old_source_is_listed_and_has_its_own_period_and_unit(reviews, page):
    page.visit("overview")
    select_option(page, "Source", "banks")
    expect(page.get_by_test_id("stSidebar")).to_contain_text("to 28 Mar 2024")
    select_option(page, "Period", "All time")
    expect_review_count(page, 71)
    expect(page.locator(".st-key-worst")).to_contain_text("1. New bank")
    expect(page.locator(".st-key-worst")).not_to_contain_text("One review")
    expect(page.locator(".st-key-best")).to_contain_text("2. One review")
    expect(get_marks(page, "fraction", "symbol")).to_have_count(16)
    page.main.get_by_text("Day", exact=True).click()
    expect(get_marks(page, "fraction", "symbol")).to_have_count(62)
    assert get_parameters(page)["unit"] == "day"


def test_findings_points_bars_and_topics_lead_to_their_reviews(reviews, page):
    page.visit("overview?source=shop&unit=day")
    expect(page.main).to_contain_text(re.compile(r"Complaints about account rose.*4\.2"))
    page.main.get_by_role("link", name="Read them").first.click()
    expect_title(page, "Reviews")
    expect(page.locator(".ns-card").filter(has_text="version 4.2")).to_have_count(20)

    for path, chart_key, mark_type, index, expected_parameters, expected_count in (
        ("overview", "fraction", "symbol", -1, {"since": str(LAST_DAY)}, 20),
        ("overview", "volume", "rect", 0, {"tone": "negative"}, 2),
        ("topics", "complaints", "rect", 1, {"topic": "account"}, 30),
        ("topics", "topic_trend", "symbol", -1, {"topic": "account", "since": str(LAST_DAY)}, 10),
    ):
        if path == "overview":
            page.go_back()
            expect_title(page, "Overview")
        else:
            page.visit("topics?source=shop&unit=day")
        get_marks(page, chart_key, mark_type).nth(index).click()
        expect_title(page, "Reviews")
        expect(
            page.main.get_by_text(f"Matching reviews: {expected_count}", exact=True)
        ).to_be_visible()
        expect(page.locator(".ns-card")).to_have_count(min(expected_count, 20))
        assert get_parameters(page).items() >= expected_parameters.items()

    page.visit("overview?source=example")
    get_marks(page, "worst", "symbol").first.click()
    expect_title(page, "Reviews")
    assert get_parameters(page)["product"] == "Halo Earbuds"


def test_review_is_found_highlighted_and_corrected_in_place(dashboard, reviews, page):
    page.visit("reviews?source=example")
    page.get_by_role("textbox", name="Search").fill('FIRMWARE "ninety minutes"')
    page.keyboard.press("Enter")
    card = page.locator(".ns-card")
    expect(card).to_have_count(1)
    [review_id] = fetch_column(
        dashboard.database, "SELECT id FROM reviews WHERE external_id = 'R1112'"
    )
    expect(card).to_contain_text(f"id {review_id} · source id R1112")
    expect(card.locator("mark.ns-match")).to_have_text(["firmware", "ninety minutes"])
    expect(card.locator("mark.ns-negative").filter(has_text="battery dies")).to_be_visible()

    page.main.get_by_role("button", name="Correct").click()
    page.main.get_by_text("Mixed", exact=True).click()
    select_option(page, "Praise", "price")
    page.keyboard.press("Escape")
    page.main.get_by_role("button", name="Save").click()
    expect(card).to_contain_text("mixed, corrected")
    expect(card).to_contain_text("+ price")
    tone_query = f"SELECT tone FROM counted_scores WHERE review_id = {review_id}"
    assert fetch_column(dashboard.database, tone_query) == ["mixed"]

    page.main.get_by_role("button", name="Correct").click()
    page.main.get_by_role("button", name="Delete the correction").click()
    expect(card).not_to_contain_text("corrected")


def test_erased_and_unknown_reviews_are_reported(dashboard, reviews, page):
    insert_reviews(dashboard.database, build_reviews(1, source="erased"))
    [review_id] = fetch_column(dashboard.database, "SELECT id FROM reviews WHERE source = 'erased'")
    page.visit(f"reviews?id={review_id}")
    page.main.get_by_role("button", name="Correct").click()
    expect(page.main.get_by_role("button", name="Save")).to_be_visible()
    dashboard.client.erase(review_ids=[review_id])
    page.main.get_by_role("button", name="Save").click()
    expect(page.main).to_contain_text(f"Review {review_id} has been erased")
    wait_until_rendered(page)
    page.reload()
    expect(page.main).to_contain_text(f"There is no review with the id {review_id}.")
    page.visit("reviews?tone=angry&since=never&after=x")
    expect(page.main).to_contain_text("tone='angry' is invalid")


def test_dip_shows_reviews_and_claims_no_rise_without_a_baseline(reviews, page):
    first_day, last_day = date(2022, 5, 4), date(2022, 5, 8)
    page.visit(f"dip?source=banks&period=all&dip_since={first_day}&dip_until={last_day}")
    expect(page.locator(".ns-card")).to_have_count(10)
    expect(page.main).to_contain_text("Nothing to compare with")
    expect(page.main).not_to_contain_text(re.compile("(from|was) 0%"))

    page.visit("dip?source=example")
    page.main.get_by_text("firmware", exact=True).click()
    expect(page.locator(".ns-card").first.locator("mark.ns-match").first).to_have_text(
        "firmware", ignore_case=True
    )


def test_disagreements_are_paged_and_markup_stays_text(reviews, page):
    page.visit("disagreements?source=markup")
    cards = page.locator(".ns-text").filter(has_text=TEXT_WITH_MARKUP)
    expect(cards).to_have_count(20)
    page.main.get_by_role("button", name="Older").click()
    expect(cards).to_have_count(5)
    page.main.get_by_role("button", name="Newer").click()
    expect(cards).to_have_count(20)
    select_option(page, "Source", "banks")
    expect(page.main).to_contain_text("None of these reviews has a rating")
    page.visit("disagreements?since=2020-01-01&until=2020-01-02")
    expect(page.main).to_contain_text("No review matches these filters")


def test_dark_theme_applies_and_no_text_is_truncated_at_1280_pixels(dashboard, reviews, page):
    execute_sql(
        dashboard.database,
        """INSERT INTO run_log (kind, finished_at, details) VALUES
        ('retrain', now(), json_build_object('trained', false, 'reason', repeat('Too few. ', 30))),
        ('retrain', now(), '{"trained": true, "promoted": false, "reason": "It is no better."}')""",
    )
    page.set_viewport_size({"width": 1280, "height": 720})
    page.emulate_media(color_scheme="dark")
    page.visit("overview?since=2022-01-01&until=2026-12-27")
    background = page.get_by_test_id("stApp").evaluate("e => getComputedStyle(e).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50
    links = page.get_by_test_id("stSidebar").get_by_role("link")
    for index, path in enumerate(PAGE_PATHS):
        navigate_to(page, links.nth(index).locator("p").inner_text())
        assert urlsplit(page.url).path == f"/{path}"
        assert page.evaluate(FIND_TRUNCATED_TEXT) == [], path
    expect(page.main.get_by_role("row").filter(has_text="no better")).to_contain_text("refused")
    expect(page.main.get_by_role("row").filter(has_text="Too few")).to_contain_text("not trained")
    expect(page.main).not_to_contain_text("succeeded")


@pytest.mark.skipif(not NGINX_PATH, reason="needs nginx")
def test_reverse_proxy_requires_the_generated_password_once(dashboard, reviews, page, tmp_path):
    port = find_free_port()
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG % (port, dashboard.url))
    command = [NGINX_PATH, "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
    url = f"http://127.0.0.1:{port}"
    with run_process(command, {}, tmp_path / "nginx.log") as process:
        wait_for_page(process, f"{url}/_stcore/health")
        assert page.goto(f"{url}/overview?source=example").status == 401
        socket_event = page.evaluate(
            """() => new Promise(resolve => {
                const socket = new WebSocket(`ws://${location.host}/_stcore/stream`);
                socket.onopen = socket.onerror = event => resolve(event.type);
            })"""
        )
        assert socket_event == "error"
        page.get_by_label("Password").fill("incorrect")
        page.get_by_role("button", name="Log in").click()
        expect(page.get_by_role("alert")).to_have_text("Incorrect password.")
        password = (dashboard.client.settings.home / "dashboard-password").read_text().strip()
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
        expect_review_count(page, 274)
        page.reload()
        expect_review_count(page, 274)


def test_typed_review_is_scored_and_retraining_shows_progress(dashboard, reviews, page, tmp_path):
    page.visit("try")
    page.get_by_role("textbox", name="Type a review").fill("It came today. I love it!")
    page.get_by_role("button", name="Score it").click()
    expect(page.main.locator("mark").last).to_have_text("I love it!")

    path = write_labelled_csv(tmp_path / "b.csv", generate_jargon_reviews(700))
    ingest_file(dashboard.database, path, "trade")
    page.get_by_role("button", name="Start a retraining").click()
    expect(page.get_by_test_id("stProgress")).to_contain_text("%", timeout=600_000)
    expect(page.main.get_by_role("row").nth(1)).to_contain_text("promoted", timeout=600_000)

    navigate_to(page, "Models")
    for heading in ("Learning curve", "ROC", "Confusion matrix", "Calibration"):
        expect(page.main.get_by_role("heading", name=heading)).to_be_visible()
    assert page.evaluate(FIND_TRUNCATED_TEXT) == []
    page.visit("overview?source=trade")
    expect(page.main.get_by_text("model 2", exact=True)).to_be_visible()
