"""Builds the environment variables that configure Prefect and the processes that run flows."""

import json
import os
import secrets
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, SecretStr

from nightscore.settings import NONE_VALUE, Settings, create_home_directory

LOOPBACK_HOST = "127.0.0.1"
# Setting this variable is how a user asks for Prefect's log on the terminal.
CONSOLE_LEVEL_VARIABLE = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"

_TELEMETRY_OPT_OUT = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def get_telemetry_variables() -> dict[str, str]:
    """Return the variables that disable Prefect's telemetry. The user's own values are kept."""
    return {name: os.environ.get(name, value) for name, value in _TELEMETRY_OPT_OUT.items()}


def get_user_server_variables() -> dict[str, str] | None:
    """Return the client variables for the user's own Prefect server, if PREFECT_API_URL is set."""
    if not os.environ.get("PREFECT_API_URL"):
        return None
    names = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_API_KEY")
    return {name: value for name in names if (value := os.environ.get(name))}


def build_private_server_variables(settings: Settings, port: int) -> dict[str, str]:
    """Return the client variables for the private server of `settings.home` on `port`."""
    proxy_exclusions = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {
        "PREFECT_HOME": str(get_prefect_directory(settings)),
        "PREFECT_API_URL": f"http://{LOOPBACK_HOST}:{port}/api",
        "PREFECT_API_AUTH_STRING": get_credentials_path(settings).read_text(),
        # A proxy cannot reach the loopback interface, and must not receive the password.
        "no_proxy": ",".join(filter(None, (proxy_exclusions, LOOPBACK_HOST))),
    }


def build_settings_variables(settings: Settings) -> dict[str, str]:
    """Return the NIGHTSCORE_ variables from which a child process loads the same `settings`.

    A worker runs flows in a temporary directory, where they would not find ./nightscore.toml.
    """
    return {
        f"NIGHTSCORE_{name.upper()}": _format_setting(getattr(settings, name))
        for name in settings.model_fields_set | {"home"}
    }


def build_child_environment(variables: dict[str, str]) -> dict[str, str]:
    """Return this process's environment with `variables` added and telemetry disabled."""
    return os.environ | get_telemetry_variables() | variables


def get_prefect_directory(settings: Settings) -> Path:
    """Return the directory of the private server's state, creating it if necessary."""
    create_home_directory(settings)
    directory = settings.home / "prefect"
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory


def get_credentials_path(settings: Settings) -> Path:
    """Return the file with the private server's `user:password`, generating it on first use."""
    path = get_prefect_directory(settings) / "credentials"
    with FileLock(path.with_suffix(".lock")):
        if not (path.exists() and path.read_text()):
            path.touch(mode=0o600)
            path.write_text(f"nightscore:{secrets.token_urlsafe(24)}")
    return path


def _format_setting(value: object) -> str:
    match value:
        case None:
            return NONE_VALUE
        case SecretStr():
            return value.get_secret_value()
        case dict() | list():
            return json.dumps(value, default=_to_json_value)
    return str(value)


def _to_json_value(value: object) -> object:
    return value.model_dump() if isinstance(value, BaseModel) else _format_setting(value)
