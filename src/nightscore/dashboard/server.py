"""Runs Streamlit in this process, so that the pages share one client."""

import ipaddress
import os
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from nightscore.api.client import Client
from nightscore.atomic_write import write_atomically
from nightscore.errors import NightscoreError
from nightscore.settings import Settings, create_home_directory

_STREAMLIT_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    # A traceback can contain review text, and Streamlit's CSV export does not escape formulas.
    "client.showErrorDetails": "none",
    "client.disableDataExport": True,
    "logger.hideWelcomeMessage": True,
    "logger.level": "error",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    # `theme.primaryColor` would disable the dark theme.
    "theme.light.primaryColor": "#2a6fb0",
    "theme.dark.primaryColor": "#4c93d6",
    "theme.baseFontSize": 15,
}
_PASSWORD_FILE_NAME = "dashboard-password"


def serve_dashboard(
    client: Client, host: str, port: int, on_start: Callable[[str, Path | None, bool], None]
) -> None:
    """Serve the dashboard until SIGTERM or SIGINT.

    Args:
        client: The client that every page uses.
        host: The address to listen on. Beyond loopback, every request needs a login.
        port: The TCP port.
        on_start: Called with the URL, the path of the generated password if none is configured,
            and whether a direct request needs a login.
    """
    is_loopback = resolve_listen_address(host, port).is_loopback
    # Connects before there are session threads, and reports a database error on the terminal.
    client.list_topic_names()
    password, password_path = load_password(client.settings)
    trusts_loopback = is_loopback and password_path is not None

    import streamlit as st
    from altair.utils.schemapi import disable_debug_mode
    from starlette.middleware import Middleware
    from streamlit import net_util
    from streamlit.web import bootstrap

    # To check a cross-origin request, Streamlit would query a public service for this host's IP.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    options = _STREAMLIT_OPTIONS | {"server.address": host, "server.port": port}
    bootstrap.load_config_options(options)

    from nightscore.dashboard.context import set_client
    from nightscore.dashboard.login import LoginMiddleware
    from nightscore.dashboard.navigation import render_app

    set_client(client)
    # A finished chart is still validated, but not each of its parts as well.
    disable_debug_mode()
    # Imported now, so that the first request does not wait for them.
    for module_name in ("sklearn.feature_extraction.text", "scipy.stats"):
        import_module(module_name)
    app = st.App(
        render_app, middleware=[Middleware(LoginMiddleware, password, port, trusts_loopback)]
    )
    on_start(
        f"http://{f'[{host}]' if ':' in host else host}:{port}", password_path, not trusts_loopback
    )
    # Uvicorn raises the signal again after its shutdown, and the client must still be closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        app.run(config=options)


def load_password(settings: Settings) -> tuple[str, Path | None]:
    """Return the configured password and None, or else a generated one and the path of its file."""
    if settings.dashboard_password and settings.dashboard_password.get_secret_value():
        return settings.dashboard_password.get_secret_value(), None
    path = settings.home / _PASSWORD_FILE_NAME
    if not (path.exists() and (password := path.read_text(encoding="utf-8").strip())):
        password = secrets.token_urlsafe(18)
        create_home_directory(settings)
        with write_atomically(path, 0o600) as file:
            file.write(f"{password}\n".encode())
    return password, path


def resolve_listen_address(host: str, port: int) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Return the IP address that `host` binds to, or raise if `host` or `port` is unavailable."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            return ipaddress.ip_address(listener.getsockname()[0])
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise NightscoreError(
            f"Cannot listen on host={host!r}, port={port}: {reason}. Pass another --host or --port."
        ) from None
