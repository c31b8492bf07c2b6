"""The results of runs, and of the commands that register schedules."""

from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, SerializerFunctionWrapHandler, model_serializer

from nightscore.results.base import Result
from nightscore.results.ingest import IngestResult
from nightscore.results.monitoring import Finding
from nightscore.results.scoring import ScoreResult
from nightscore.results.training import RetrainResult

_STAGE_TYPES: dict[str, type[Result]] = {
    "ingest": IngestResult,
    "retraining": RetrainResult,
    "scoring": ScoreResult,
}


class RunResult(Result):
    """The result of one run. The attribute of a stage that did not run is None.

    `model_dump` merges the fields of `ingest`, `retraining` and `scoring` into the top level,
    which is the format of `--json` and of `runs.details`.
    """

    run_id: int
    device: str | None = None
    flow_run_id: str | None = None
    ingest: IngestResult | None = None
    retraining: RetrainResult | None = None
    scoring: ScoreResult | None = None
    findings: list[Finding] | None = None
    # The duration of each step.
    seconds: dict[str, float] = Field(default_factory=dict)
    # Failures of alerting and reporting, which do not fail the run.
    warnings: list[str] = Field(default_factory=list)

    @classmethod
    def from_details(cls, run_id: int, device: str | None, details: dict[str, JsonValue]) -> Self:
        """Rebuild a result from the columns of `runs`. This is the inverse of `to_details`."""
        fields = details | {"run_id": run_id, "device": device}
        stages = {
            name: stage_type.model_validate(fields)
            for name, stage_type in _STAGE_TYPES.items()
            if stage_type.model_fields.keys() <= fields.keys()
        }
        return cls.model_validate(fields | stages)

    def to_details(self) -> dict[str, JsonValue]:
        """Return the value of `runs.details`, which omits the fields that have a column."""
        fields = self.model_dump(mode="json")
        return {name: value for name, value in fields.items() if name not in ("run_id", "device")}

    @model_serializer(mode="wrap")
    def _flatten_stages(self, serialize: SerializerFunctionWrapHandler) -> Any:
        fields = serialize(self)
        stage_fields: dict[str, Any] = {}
        for name in _STAGE_TYPES:
            stage_fields.update(fields.pop(name, None) or {})
        omitted = {name for name in ("flow_run_id", "seconds", "warnings") if not fields.get(name)}
        if self.findings is None:
            omitted.add("findings")
        return stage_fields | {name: value for name, value in fields.items() if name not in omitted}


class CrashedRun(Result):
    """A run whose process exited before it recorded a result."""

    run_id: int
    kind: str
    started_at: datetime
    flow_run_id: str | None


class Schedules(Result):
    """The cron schedules of the deployments."""

    nightly_cron: str
    retrain_cron: str
    digest_cron: str | None
    time_zone: str


class SetupResult(Schedules):
    """What `setup` registered with the Prefect server."""

    database: str
    pools: list[str]


class ServerInfo(Schedules):
    """The addresses of a running `serve`. None of them contains a password."""

    prefect: str
    # The file that contains `user:password`. None for a server that nightscore did not start.
    prefect_login: Path | None
    database: str
    inbox: Path
