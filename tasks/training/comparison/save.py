"""Saves the best architecture of a comparison in nightscore.toml, for `retrain` to use."""

from collections.abc import Mapping
from pathlib import Path

import tomlkit
from pydantic import JsonValue

from nightscore.atomic_write import write_atomically
from nightscore.settings import SETTINGS_FILE_NAME, Settings, create_home_directory


def save_architecture(
    settings: Settings, architecture: str, hyperparameters: Mapping[str, JsonValue]
) -> Path:
    """Replace `architecture` and `[training]` in the settings file, and return its path.

    The file's other settings and comments are preserved.
    """
    create_home_directory(settings)
    path = settings.home / SETTINGS_FILE_NAME
    document = tomlkit.parse(path.read_text("utf-8") if path.exists() else "")
    document["architecture"] = architecture
    table = document.setdefault("training", tomlkit.table())
    # This architecture would reject the hyperparameters of the previous one.
    for name in table.keys() - hyperparameters.keys():
        del table[name]
    table.update(hyperparameters)
    # Private, because the user may later add a password to the file.
    with write_atomically(path, 0o600) as file:
        file.write(tomlkit.dumps(document).encode())
    return path
