"""The configuration files and the settings that a backup carries."""

from collections.abc import Mapping
from pathlib import Path

import tomlkit
from pydantic import JsonValue, SecretStr

from nightscore.atomic_write import write_atomically
from nightscore.errors import InputError
from nightscore.settings import SETTINGS_FILE_NAME, Settings, create_home_directory


def get_configuration_paths(settings: Settings) -> dict[str, Path]:
    """Return the path of each optional configuration file, by its name in a backup."""
    return {
        "topics.yml": settings.get_config_path("topics.yml"),
        "expectations.yml": settings.expectations_file
        or settings.get_config_path("expectations.yml"),
    }


def read_configuration_files(settings: Settings) -> dict[str, bytes]:
    """Return the content of each configuration file that exists."""
    paths = get_configuration_paths(settings)
    try:
        return {name: path.read_bytes() for name, path in paths.items() if path.exists()}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def get_portable_settings(settings: Settings) -> tuple[dict[str, JsonValue], list[str]]:
    """Return the settings that were set, and the names of those omitted because they are secret.

    Paths are also omitted, because they belong to one machine.
    """
    values = settings.model_dump(exclude_unset=True, exclude_none=True)
    secret_names = sorted(name for name, value in values.items() if _contains_secret(value))
    names = {name for name, value in values.items() if not isinstance(value, Path)}
    return settings.model_dump(mode="json", include=names.difference(secret_names)), secret_names


def restore_configuration(
    settings: Settings, files: Mapping[str, bytes], saved_settings: Mapping[str, JsonValue]
) -> list[Path]:
    """Write `files`, add `saved_settings` to nightscore.toml, and return the changed paths.

    A setting that the file already has is kept. A replaced file is kept as NAME.before-restore.
    """
    create_home_directory(settings)
    paths = get_configuration_paths(settings)
    contents = {paths[name]: content for name, content in files.items() if name in paths}
    settings_path = settings.home / SETTINGS_FILE_NAME
    document = tomlkit.parse(settings_path.read_text("utf-8") if settings_path.exists() else "")
    # A setting that this release does not have would make the file invalid.
    if new_names := (saved_settings.keys() & Settings.model_fields.keys()) - document.keys():
        document.update({name: saved_settings[name] for name in sorted(new_names)})
        contents[settings_path] = tomlkit.dumps(document).encode()
    changed_paths = []
    for path, content in contents.items():
        previous_content = path.read_bytes() if path.exists() else None
        if previous_content == content:
            continue
        if previous_content and path != settings_path:
            _write_private_file(path.with_name(f"{path.name}.before-restore"), previous_content)
        _write_private_file(path, content)
        changed_paths.append(path)
    return changed_paths


def _write_private_file(path: Path, content: bytes) -> None:
    with write_atomically(path, 0o600) as file:
        file.write(content)


def _contains_secret(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_contains_secret, value.values() if isinstance(value, dict) else value))
    return isinstance(value, SecretStr)
