"""`Client` methods that manage the model registry."""

from pathlib import Path
from typing import TYPE_CHECKING

from nightscore.api.arguments import (
    expand_path,
    read_model_archive,
)
from nightscore.api.base import BaseClient

if TYPE_CHECKING:
    from nightscore.results.registry import ModelSummary, ModelVersion


class RegistryMethods(BaseClient):
    def list_models(self) -> list[ModelSummary]:
        """Return a summary of every model version, oldest first."""
        from nightscore.tasks.registry import list_models

        return list_models(self.database)

    def get_model(self, version: int | None = None) -> ModelVersion:
        """Return the settings, metrics, gate verdict and deployments of a model.

        Args:
            version: The model version. Defaults to the live model.
        """
        from nightscore.tasks.registry import get_model_record

        return get_model_record(self.database, version)

    def promote_model(self, version: int) -> None:
        """Make a model live regardless of the gate's verdict. The next run rescores all reviews.

        Args:
            version: The model version.
        """
        from nightscore.tasks.registry import promote_model

        promote_model(self.database, version)

    def roll_back_model(self) -> int:
        """Make the previously live model live again, and return its version."""
        from nightscore.tasks.registry import roll_back_model

        return roll_back_model(self.database)

    def export_model(self, path: str | Path, version: int | None = None) -> int:
        """Write a model's archive to a file, and return the model's version.

        Args:
            path: The output file, which is replaced if it exists.
            version: The model version. Defaults to the live model.
        """
        from nightscore.atomic_write import write_atomically
        from nightscore.tasks.registry import fetch_model_archive

        version, content = fetch_model_archive(self.database, version)
        with write_atomically(expand_path("path", path)) as file:
            file.write(content)
        return version

    def import_model(self, path: str | Path) -> int:
        """Register an exported model without making it live, and return its version.

        Args:
            path: An archive written by `export_model`.
        """
        from nightscore.tasks.registry import import_model

        return import_model(self.database, read_model_archive("path", path))
