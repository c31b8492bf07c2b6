"""The base class of every result."""

from pydantic import BaseModel, ConfigDict


class Result(BaseModel):
    """An immutable result. `model_dump(mode="json")` gives the keys of a command's `--json`."""

    # Deferred, because a command uses only a few of the schemas that it imports.
    model_config = ConfigDict(frozen=True, defer_build=True)
