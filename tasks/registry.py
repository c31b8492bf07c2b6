"""The model registry in Postgres: archives, records and deployments."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from nightscore.errors import InputError, NightscoreError
from nightscore.models.starter import compute_starter_checksum, read_starter_archive
from nightscore.results.registry import (
    Deployment,
    EpochMetrics,
    GateVerdict,
    HoldoutMetrics,
    ModelSummary,
    ModelVersion,
)
from nightscore.sql.database import Database
from nightscore.sql.transaction import Lock, Transaction

if TYPE_CHECKING:
    from nightscore.models.model import Model


def install_starter_if_new(database: Database) -> None:
    """Register this release's starter, and deploy it unless the user's own model is live."""
    checksum = compute_starter_checksum()
    with database.transaction() as transaction:
        if not transaction.fetch_value("registry.is_starter_registered", checksum=checksum):
            transaction.acquire_lock(Lock.SCORING)
            if not transaction.fetch_value("registry.is_starter_registered", checksum=checksum):
                _install_starter(transaction)


def get_live_version(database: Database) -> int:
    """Return the live model's version, after installing this release's starter if it is new."""
    install_starter_if_new(database)
    with database.transaction() as transaction:
        return get_live_model(transaction)[0]


def get_live_model(transaction: Transaction) -> tuple[int, str]:
    """Return the version and checksum of the live model, which must exist."""
    version, checksum, _ = transaction.execute("registry.get_live_model").one()
    return version, checksum


def reserve_version(
    transaction: Transaction, run_id: int, parent_version: int | None, trained_on: str
) -> int:
    """Reserve the version of the model that a run will train, so that `erase` can name it.

    The caller holds `Lock.TRAINING`, and has held `Lock.SCORING` since it read the reviews.

    Args:
        transaction: The transaction that read the reviews.
        run_id: The run that trains the model.
        parent_version: The model that training may start from.
        trained_on: The ids of the reviews, as a Postgres multirange literal.
    """
    # Any other reservation is left from a training that failed.
    transaction.execute("registry.delete_reservations")
    version = int(transaction.fetch_value("registry.get_next_version"))
    transaction.execute(
        "registry.insert_reservation",
        version=version,
        parent_version=parent_version,
        run_id=run_id,
        trained_on=trained_on,
    )
    return version


def register_model(
    transaction: Transaction,
    content: bytes,
    origin: Literal["starter", "trained", "imported"],
    *,
    reserved_version: int | None = None,
    run_id: int | None = None,
    parent_version: int | None = None,
    label_counts: Mapping[str, int | Mapping[str, int]] | None = None,
    learning_curve: Sequence[EpochMetrics] = (),
) -> int:
    """Store the model archive `content` as a new version, and return that version.

    A trained model takes its `reserved_version`, with the review ids that were reserved with it.
    """
    from nightscore.models.archive import read_manifest

    manifest = read_manifest(content)
    # The lock also prevents two registrations from taking the same version number.
    transaction.acquire_lock(Lock.SCORING)
    version = reserved_version or int(transaction.fetch_value("registry.get_next_version"))
    transaction.execute(
        "registry.insert_model",
        version=version,
        architecture=manifest.architecture,
        languages=manifest.languages,
        settings=manifest.settings,
        content=content,
        checksum=_compute_checksum(content),
        size_bytes=len(content),
        origin=origin,
        run_id=run_id,
        parent_version=parent_version,
        label_counts=dict(label_counts or {}),
        # Wrapped in an object, because the driver binds a list as an array and not as JSON.
        learning_curve={"epochs": [epoch.model_dump(mode="json") for epoch in learning_curve]},
    )
    return version


def record_verdict(
    transaction: Transaction, version: int, metrics: HoldoutMetrics, verdict: GateVerdict
) -> None:
    """Store the holdout metrics and the gate's verdict of model `version`."""
    transaction.execute(
        "registry.record_verdict",
        version=version,
        metrics=metrics.model_dump(mode="json", exclude={"worst_errors": {"__all__": {"text"}}}),
        verdict=verdict.model_dump(mode="json"),
    )


def fetch_model_content(transaction: Transaction, version: int) -> bytes:
    """Return the archive of model `version`, after verifying its checksum."""
    row = transaction.fetch_row("registry.get_model_content", version=version)
    if row is None:
        raise _build_unknown_version_error(version)
    if row["content"] is None:
        raise InputError(f"The weights of model {version} were pruned (NIGHTSCORE_KEEP_MODELS).")
    content = bytes(row["content"])
    if _compute_checksum(content) != row["checksum"]:
        raise NightscoreError(
            f"The weights of model {version} are corrupt: they do not match their checksum. "
            "Run `nightscore models rollback`, `models promote` or `models import`."
        )
    return content


def fetch_model_archive(database: Database, version: int | None = None) -> tuple[int, bytes]:
    """Return the version and archive of a model, by default the live one."""
    version = _resolve_version(database, version)
    with database.transaction() as transaction:
        return version, fetch_model_content(transaction, version)


def open_model(database: Database, version: int | None = None) -> tuple[int, Model]:
    """Load a model, by default the live one, into this process. Return it with its version."""
    version, content = fetch_model_archive(database, version)
    return version, _load_on_device(database, content)


def deploy_model(
    transaction: Transaction,
    version: int,
    reason: Literal["first", "upgrade", "gate", "promote", "rollback"],
) -> None:
    """Make a model live and queue old scores for rescoring, after in-flight batches commit."""
    transaction.acquire_lock(Lock.SCORING)
    fetch_model_content(transaction, version)
    if version != transaction.fetch_value("registry.get_live_model"):
        transaction.execute("registry.deploy_model", version=version, reason=reason)
        transaction.execute("registry.queue_rescoring", version=version)


def promote_model(database: Database, version: int) -> None:
    """Make model `version` live, regardless of the gate."""
    install_starter_if_new(database)
    with database.transaction() as transaction:
        deploy_model(transaction, version, "promote")


def roll_back_model(database: Database) -> int:
    """Redeploy the model that the live one replaced, and return its version.

    Each further call goes back one more deployment.
    """
    install_starter_if_new(database)
    with database.transaction() as transaction:
        transaction.acquire_lock(Lock.SCORING)
        stack = _get_deployment_stack(_list_deployments(transaction))
        if len(stack) < 2:
            raise InputError("No model was live before this one.")
        deploy_model(transaction, stack[-2], "rollback")
    with database.transaction() as transaction:
        # Otherwise the next scheduled run could train the same model from the same labels.
        transaction.execute("training.mark_labels_attempted", run_id=None)
    return stack[-2]


def prune_models(transaction: Transaction, keep_count: int) -> None:
    """Delete the weights of all but the newest `keep_count`, the live and the previous model."""
    transaction.acquire_lock(Lock.SCORING)
    deployments = _list_deployments(transaction)
    protected_versions = [deployment.model_version for deployment in deployments[-2:]]
    protected_versions += _get_deployment_stack(deployments)[-2:]
    transaction.execute(
        "registry.prune_models", keep_count=keep_count, protected_versions=protected_versions
    )


def import_model(database: Database, content: bytes) -> int:
    """Register an exported archive unless it is already stored, and return its version."""
    from nightscore.models.archive import read_manifest

    # Rejects a file that is no archive before the slow import of the backend.
    read_manifest(content)
    _load_on_device(database, content)
    install_starter_if_new(database)
    with database.transaction() as transaction:
        transaction.acquire_lock(Lock.SCORING)
        existing_version = transaction.fetch_value(
            "registry.find_model_by_checksum", checksum=_compute_checksum(content)
        )
        return int(existing_version or register_model(transaction, content, "imported"))


def list_models(database: Database) -> list[ModelSummary]:
    """Return a summary of every model version, oldest first."""
    install_starter_if_new(database)
    with database.transaction() as transaction:
        rows = transaction.fetch_rows("registry.list_models", version=None)
    return [
        ModelSummary(**row, balanced_accuracy=row["metrics"].get("balanced_accuracy"))
        for row in rows
    ]


def get_model_record(database: Database, version: int | None = None) -> ModelVersion:
    """Return the record of a model, by default the live one, with the texts of its worst errors."""
    version = _resolve_version(database, version)
    with database.transaction() as transaction:
        row = transaction.fetch_row("registry.list_models", version=version)
        if row is None:
            raise _build_unknown_version_error(version)
        errors = {error["review_id"]: error for error in row["metrics"].get("worst_errors", [])}
        for review in transaction.fetch_rows("registry.get_review_texts", review_ids=list(errors)):
            errors[review["review_id"]]["text"] = review["text"]
        deployments = _list_deployments(transaction)
    return ModelVersion(
        **row, deployments=[entry for entry in deployments if entry.model_version == version]
    )


def _install_starter(transaction: Transaction) -> None:
    live = transaction.fetch_row("registry.get_live_model")
    version = register_model(transaction, read_starter_archive(), "starter")
    if live is None:
        deploy_model(transaction, version, "first")
    elif live["origin"] == "starter":
        deploy_model(transaction, version, "upgrade")
    else:
        # The starter waits for the gate, and stored scores gain its tones and topics.
        transaction.execute("registry.queue_rescoring", version=live["model_version"])


def _resolve_version(database: Database, version: int | None) -> int:
    # Called even for an explicit version, since it registers the starter in a new database.
    live_version = get_live_version(database)
    return live_version if version is None else version


def _load_on_device(database: Database, content: bytes) -> Model:
    from nightscore.models.backend.device import select_device
    from nightscore.models.loading import load_model

    select_device(database.settings.device)
    return load_model(content, database.settings.scoring_mode)


def _list_deployments(transaction: Transaction) -> list[Deployment]:
    return transaction.fetch_results("registry.list_deployments", Deployment)


def _get_deployment_stack(deployments: Sequence[Deployment]) -> list[int]:
    """Return the versions that were deployed and not rolled back, oldest first."""
    stack: list[int] = []
    for deployment in deployments:
        if deployment.reason == "rollback":
            stack.pop()
        else:
            stack.append(deployment.model_version)
    return stack


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _build_unknown_version_error(version: int) -> InputError:
    return InputError(f"There is no model {version}. `nightscore models list` lists the versions.")
