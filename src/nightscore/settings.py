"""Settings, from arguments, NIGHTSCORE_* variables and nightscore.toml."""

import tomllib
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from nightscore.errors import InputError

SETTINGS_FILE_NAME = "nightscore.toml"
# As a variable's value, this sets None. An empty variable is ignored.
NONE_VALUE = "<none>"

type ScoringMode = Literal["fast", "balanced", "accurate"]


class AlertRule(BaseModel, frozen=True, extra="forbid", hide_input_in_errors=True):
    """Sends the alerts about one source or product to `url`. A filter that is None matches all."""

    url: SecretStr
    source: str | None = None
    product: str | None = None


def _get_default_home() -> Path:
    return platformdirs.user_data_path("nightscore", appauthor=False)


class Settings(BaseSettings):
    """The configuration of one installation. docs/settings.md describes each field.

    In order of precedence, a value comes from a keyword argument, a NIGHTSCORE_* variable,
    nightscore.toml in the working directory, and nightscore.toml in `home`.
    """

    model_config = SettingsConfigDict(
        env_prefix="NIGHTSCORE_",
        env_ignore_empty=True,
        env_parse_none_str=NONE_VALUE,
        frozen=True,
        validate_default=True,
        # A value may be a password under a misspelled name.
        hide_input_in_errors=True,
    )

    home: Path = Field(default_factory=_get_default_home)
    database_url: SecretStr | None = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    scoring_mode: ScoringMode = "balanced"
    time_zone: ZoneInfo | None = None
    config_directory: Path | None = None
    expectations_file: Path | None = None

    retrain_after_labels: int = Field(default=1000, ge=1)
    retrain_after_share: float = Field(default=0.2, gt=0)
    keep_models: int = Field(default=5, ge=0)
    architecture: str | None = None
    training: dict[str, Any] = Field(default_factory=dict)

    nightly_cron: str = "0 2 * * *"
    retrain_cron: str = "0 4 * * *"
    digest_cron: str | None = None
    prefect_port: int = Field(default=4200, ge=1, le=65535)
    use_gpu_pool: bool = False
    worker_wait_seconds: float = Field(default=300, gt=0)
    dask_address: str | None = None
    alert_url: SecretStr | None = None
    alert_rules: list[AlertRule] = Field(default_factory=list)
    alert_quotes: bool = True
    stale_after_hours: float = Field(default=36, gt=0)
    dashboard_password: SecretStr | None = None

    @property
    def inbox(self) -> Path:
        """The directory whose files every nightly run loads."""
        return self.home / "inbox"

    def get_config_path(self, file_name: str) -> Path:
        """Return the path of an optional file such as topics.yml. It need not exist."""
        return (self.config_directory or self.home) / file_name

    @field_validator("home", "config_directory", "expectations_file")
    @classmethod
    def _resolve_path(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Add the TOML files. The one in the home is that of the `home` in effect."""
        local_path = Path(SETTINGS_FILE_NAME)
        home = (
            init_settings().get("home")
            or env_settings().get("home")
            or TomlConfigSettingsSource(settings_cls, local_path)().get("home")
            or _get_default_home()
        )
        # The value is not validated yet, and need not be a string.
        home_path = Path(str(home)).expanduser() / SETTINGS_FILE_NAME
        files = TomlConfigSettingsSource(settings_cls, [home_path, local_path])
        return init_settings, env_settings, files


def load_settings() -> Settings:
    """Load the settings of this process. Raise `InputError` if one is invalid."""
    try:
        settings = Settings()
    except ValidationError as error:
        problems = (f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise InputError(
            f"Invalid setting in a NIGHTSCORE_ variable or {SETTINGS_FILE_NAME}. "
            + "; ".join(problems)
        ) from None
    except SettingsError as error:
        raise InputError(f"A NIGHTSCORE_ variable is not valid JSON: {error}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{SETTINGS_FILE_NAME} is not valid TOML: {error}") from None
    return settings


def create_home_directory(settings: Settings) -> None:
    """Create the home directory with mode 0700, and the inbox in it."""
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings.inbox.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {settings.home}: {error.strerror}. Set NIGHTSCORE_HOME."
        ) from None
