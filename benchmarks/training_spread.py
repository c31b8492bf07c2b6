"""Train an architecture on IMDB with several seeds and splits, and print each test accuracy.

    python benchmarks/training_spread.py IMDB_DIRECTORY [--seeds 4] [--jobs 12] [--row "NAME ..."]

The split "film" is that of architectures.py. The split "hash" selects the rows that `retrain`
reads after IMDB train is ingested. Trainings run in parallel, on the GPU if there is one.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from architectures import build_examples, split_by_film

from nightscore.models.architecture import TrainingData
from nightscore.models.backend.device import select_device
from nightscore.models.training import train_model
from nightscore.tasks.model_input import clean_rows
from nightscore.tasks.training.datasets import get_split_mask


def split_by_hash(rows):
    missing = pa.nulls(len(rows), pa.string())
    table = clean_rows(
        pa.table({"text": rows.review.tolist(), "title": missing, "product": missing})
    )
    return rows[get_split_mask(table, "train")], rows[get_split_mask(table, "validation")]


SPLITS = {"film": split_by_film, "hash": split_by_hash}


def measure_training(imdb, row, split, seed, max_rows):
    select_device("auto")
    architecture, *assignments = row.split()
    train, validation, test = (
        build_examples(rows, max_rows)
        for rows in (
            *SPLITS[split](pd.read_parquet(imdb / "train.parquet")),
            pd.read_parquet(imdb / "test.parquet"),
        )
    )
    trained = train_model(
        TrainingData(train, validation),
        architecture=architecture,
        settings=dict(assignment.split("=", 1) for assignment in assignments),
        seed=seed,
    )
    predictions = trained.model.predict(test.texts, sentiment_only=True)
    best_epoch = min(trained.learning_curve, key=lambda epoch: epoch.validation_loss)
    result = {
        "row": row,
        "split": split,
        "seed": seed,
        "train_rows": len(train),
        "best_epoch": best_epoch.epoch,
        "validation": 100 * best_epoch.validation_accuracy,
        "accuracy": 100 * np.mean(predictions.class_index == test.labels),
    }
    print(result, flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imdb", type=Path)
    parser.add_argument("--row", action="append", help="an architecture, then NAME=VALUE settings")
    parser.add_argument("--splits", nargs="+", choices=list(SPLITS), default=list(SPLITS))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--max-rows", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        futures = [
            pool.submit(measure_training, arguments.imdb, row, split, seed, arguments.max_rows)
            for seed in range(arguments.seeds)
            for row in arguments.row or ["bilstm-stacked"]
            for split in arguments.splits
        ]
        results = pd.DataFrame(future.result() for future in futures)
    print(results.groupby(["row", "split"]).accuracy.agg(["mean", "min", "max"]).round(2))


if __name__ == "__main__":
    main()
