import signal
import socket
from ipaddress import ip_address

import anyio
import httpx
import pytest
import streamlit
from starlette.responses import PlainTextResponse

from nightscore import Client, Settings
from nightscore.dashboard import server
from nightscore.dashboard.server import resolve_listen_address
from nightscore.errors import NightscoreError


def test_wildcard_address_is_not_loopback():
    assert resolve_listen_address("localhost", 0).is_loopback
    assert not resolve_listen_address("0.0.0.0", 0).is_loopback


def test_port_in_use_is_named_in_error():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(NightscoreError, match=f"port={port}.*--port"):
            resolve_listen_address("127.0.0.1", port)


@pytest.fixture
def serve_page(monkeypatch, tmp_path):
    """A function that calls `serve_dashboard` with no socket, and returns its middleware."""

    def serve(host, **settings):
        apps = []
        monkeypatch.setattr(server, "resolve_listen_address", lambda host, _: ip_address(host))
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        monkeypatch.setattr(streamlit.App, "run", lambda app, config: apps.append(app))
        monkeypatch.setattr(Client, "list_topic_names", lambda _: [])
        client = Client(Settings(home=tmp_path, **settings))
        server.serve_dashboard(client, host, 8501, lambda *_: None)
        [(middleware_type, arguments, _)] = apps[0]._user_middleware
        return middleware_type(PlainTextResponse("reviews"), *arguments)

    return serve


def send_request(app, method="GET", **options):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            url = "http://127.0.0.1:8501/reviews?source=a"
            return await client.request(method, url, follow_redirects=True, **options)

    return anyio.run(send)


def test_password_is_generated_and_required_beyond_loopback(serve_page, tmp_path):
    app = serve_page("0.0.0.0")
    path = tmp_path / "dashboard-password"
    password = path.read_text().strip()
    assert len(password) >= 20 and path.stat().st_mode & 0o777 == 0o600
    assert send_request(app).status_code == 401
    assert send_request(app, headers={"Cookie": "nightscore_8501=session"}).status_code == 401
    response = send_request(serve_page("0.0.0.0"), "POST", data={"password": password})
    assert (response.text, response.url.raw_path) == ("reviews", b"/reviews?source=a")


def test_configured_password_is_required_on_loopback(serve_page, tmp_path):
    app = serve_page("127.0.0.1", dashboard_password="sésame")
    assert send_request(app).status_code == 401
    assert send_request(app, "POST", data={"password": "sésame"}).text == "reviews"
    assert send_request(app, "POST", data={"password": "x" * 5000}).status_code == 413
    assert not (tmp_path / "dashboard-password").exists()


def test_only_direct_loopback_request_needs_no_password(serve_page):
    app = serve_page("127.0.0.1")
    assert send_request(app).text == "reviews"
    for headers in ({"Host": "reviews.example"}, {"X-Forwarded-Proto": "https"}):
        assert send_request(app, headers=headers).status_code == 401
