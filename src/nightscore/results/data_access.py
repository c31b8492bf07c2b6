"""The results of exporting and sharing stored data."""

from pathlib import Path

from pydantic import ConfigDict, Field

from nightscore.results.base import Result


class ExportResult(Result):
    """The number of rows that were written, and the path of the file."""

    rows: int
    path: Path


class ReadOnlyLogin(Result):
    """The connection parameters of a read-only role."""

    model_config = ConfigDict(serialize_by_alias=True)

    host: str | None
    port: int
    database: str | None
    # `schema` would shadow a method of pydantic's BaseModel.
    schema_name: str = Field(default="nightscore", serialization_alias="schema")
    user: str
    # None unless this call generated it: only its hash is stored.
    password: str | None = Field(repr=False)
    # The kinds of object that the role can create through PUBLIC, where `share` cannot revoke that.
    can_create: list[str]
