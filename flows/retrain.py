"""The retraining flow: train if there are enough new labels, gate, and rescore if promoted."""

from dataclasses import asdict

from nightscore.flows.executors.gpu_pool import join_pool_run, run_on_gpu_pool
from nightscore.flows.runtime.decorators import as_flow, as_retried_task
from nightscore.flows.runtime.lifecycle import open_flow_run
from nightscore.flows.score import run_scoring_step
from nightscore.results.runs import RunResult
from nightscore.tasks.maintenance.vacuum import run_table_maintenance
from nightscore.tasks.training.retrain import RetrainOptions, train_if_due


@as_flow
def retrain(
    force: bool = False, from_scratch: bool = False, architecture: str | None = None
) -> RunResult:
    """Train a candidate model, and promote it if it outperforms the live model.

    Args:
        force: Train even if there are few new labels.
        from_scratch: Initialize new weights instead of fine-tuning the live model.
        architecture: The architecture to train. By default, that of the live model.
    """
    options = RetrainOptions(force, from_scratch, architecture)
    with open_flow_run("retrain") as (database, run):
        if database.settings.use_gpu_pool:
            run_on_gpu_pool(database, run, "train-on-gpu", options=asdict(options))
        else:
            run.retraining = as_retried_task(train_if_due)(database, run, options)
        assert run.retraining
        if run.retraining.promoted:
            run_scoring_step(database, run)
            as_retried_task(run_table_maintenance)(database)
    return run.to_result()


@as_flow
def train_on_gpu(run_id: int, options: RetrainOptions) -> None:
    """Train for the active run `run_id` on the GPU pool. The `retrain` flow starts this flow."""
    with join_pool_run("train", run_id) as (database, run):
        run.retraining = as_retried_task(train_if_due)(database, run, options)
