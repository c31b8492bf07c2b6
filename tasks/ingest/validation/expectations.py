"""Reads the user's expectations from a YAML or JSON file."""

from typing import Any, Literal

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator

from nightscore.errors import InputError
from nightscore.settings import Settings


class Expectation(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """The configuration of one Great Expectations expectation."""

    type: str
    kwargs: dict[str, Any]
    description: str | None = None
    severity: Literal["critical", "warning", "info"] = "critical"

    @model_validator(mode="before")
    @classmethod
    def _normalize_severity(cls, entry: Any) -> Any:
        """Accept `severity` among the kwargs too, as the expectation classes do."""
        if not (isinstance(entry, dict) and isinstance(entry.get("kwargs"), dict)):
            return entry
        kwargs = dict(entry["kwargs"])
        severity = kwargs.pop("severity", None) or entry.get("severity") or "critical"
        return entry | {"kwargs": kwargs, "severity": str(severity).lower()}

    @property
    def name(self) -> str:
        """The name in validation results, which is also the reason stored with a reject."""
        return self.description or f"{self.type} on {self.kwargs.get('column', 'the table')}"

    @property
    def mostly(self) -> float:
        """The fraction of rows that must pass for the expectation to be met."""
        return float(self.kwargs.get("mostly", 1))


def read_user_expectations(settings: Settings) -> list[Expectation]:
    """Return the expectations in `settings.expectations_file`, or else in expectations.yml."""
    path = settings.expectations_file or settings.get_config_path("expectations.yml")
    if not settings.expectations_file and not path.exists():
        return []
    try:
        content = yaml.safe_load(path.read_bytes()) or []
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the expectations in {path}: {error}") from None
    # A suite that Great Expectations saved has the same list under a key.
    entries = content.get("expectations") if isinstance(content, dict) else content
    try:
        return TypeAdapter(list[Expectation]).validate_python(entries)
    except ValidationError as error:
        detail = error.errors()[0]
        location = ".".join(map(str, ("expectations", *detail["loc"])))
        raise InputError(
            f"{path} must be a list of expectations, each with `type` and `kwargs`. "
            f"{location}: {detail['msg']}."
        ) from None
