"""Retrain on the first rows of a labelled file, and measure what is gained and what is kept.

    python benchmarks/model_fine_tuning.py FILE [--labels 9000] [--keep FILE ...]

The shuffled file's first rows go through `ingest` and `retrain`, and the rest are the test set.
Each --keep file is another test set, in a language or domain that retraining must not forget.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from harness import open_temporary_database, read_shuffled_reviews

from helpers.support import ingest_file
from nightscore.models.metrics import compute_metrics
from nightscore.tasks.registry import open_model
from nightscore.tasks.runs import record_run
from nightscore.tasks.training.retrain import RetrainOptions, train_if_due

MAX_TEST_ROWS = 3000


def read_labelled_reviews(path):
    return read_shuffled_reviews(path).dropna(subset="label").drop_duplicates("review")


def measure_model(model, rows):
    metrics = compute_metrics(rows.label == "positive", model.predict(rows.review.tolist()))
    return f"{metrics.accuracy:.1%} ({metrics.balanced_accuracy:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--labels", type=int, default=9000, help="rows to ingest")
    parser.add_argument("--keep", type=Path, nargs="*", default=[])
    parser.add_argument("--modes", nargs="*", default=["balanced"])
    arguments = parser.parse_args()
    reviews = read_labelled_reviews(arguments.file)
    test_sets = {arguments.file.name: reviews[arguments.labels :]}
    test_sets |= {path.name: read_labelled_reviews(path) for path in arguments.keep}

    with open_temporary_database() as database:
        path = database.settings.home / "labels.csv"
        reviews[: arguments.labels].to_csv(path, index_label="review_id")
        ingest_file(database, path)
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        with record_run(database, "retrain") as run:
            result = train_if_due(database, run, RetrainOptions())
        seconds, cpu_seconds = (
            time.perf_counter() - start_time,
            time.process_time() - start_cpu_time,
        )
        print(f"{result.reason}\n{seconds:.0f} s, {cpu_seconds:.0f} CPU seconds", flush=True)
        models = {
            "before": open_model(database, 1)[1],
            "after": open_model(database, result.model_version)[1],
        }
    rows = [
        {"set": name, "rows": len(test[:MAX_TEST_ROWS]), "mode": mode}
        | {
            label: measure_model(replace(model, scoring_mode=mode), test[:MAX_TEST_ROWS])
            for label, model in models.items()
        }
        for name, test in test_sets.items()
        for mode in arguments.modes
    ]
    print("Accuracy (balanced accuracy)", pd.DataFrame(rows).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
