"""Simulate 30 nights of labelled reviews with default settings, measured on an external test set.

    python benchmarks/retraining_nights.py FILE... --results DIRECTORY --plot PNG

Each file's result is cached in DIRECTORY, so the same command resumes.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from harness import open_temporary_database, read_shuffled_reviews
from matplotlib.figure import Figure

from helpers.support import ingest_file
from nightscore.models.metrics import compute_metrics
from nightscore.tasks.registry import open_model
from nightscore.tasks.runs import record_run
from nightscore.tasks.training.retrain import RetrainOptions, train_if_due

NIGHT_COUNT = 30
TEST_FRACTION = 0.25


def simulate_nights(path):
    reviews = read_shuffled_reviews(path).dropna(subset="label").drop_duplicates("review")
    test_count = round(TEST_FRACTION * len(reviews))
    test_rows, incoming_rows = reviews[:test_count], reviews[test_count:]
    with open_temporary_database() as database:

        def measure_accuracy():
            predictions = open_model(database)[1].predict(test_rows["review"].tolist())
            return compute_metrics(test_rows["label"] == "positive", predictions).balanced_accuracy

        nights = [{"trained": False, "promoted": False, "accuracy": measure_accuracy()}]
        for indices in np.array_split(np.arange(len(incoming_rows)), NIGHT_COUNT):
            file = database.settings.home / "night.csv"
            incoming_rows.iloc[indices].to_csv(file, index_label="review_id")
            ingest_file(database, file)
            with record_run(database, "retrain") as run:
                result = train_if_due(database, run, RetrainOptions())
            accuracy = measure_accuracy() if result.promoted else nights[-1]["accuracy"]
            nights.append(result.model_dump() | {"accuracy": accuracy})
            print(f"night {len(nights) - 1}: {accuracy:.1%}. {result.reason}", flush=True)
    return {
        "nights": nights,
        "labels_per_night": len(incoming_rows) // NIGHT_COUNT,
        "test_row_count": len(test_rows),
    }


def plot_nights(axes, name, result):
    accuracy = np.array([100 * night["accuracy"] for night in result["nights"]])
    axes.step(range(NIGHT_COUNT + 1), accuracy, where="post", color="#2a6fb0")
    for label, promoted, style in (("promoted", True, "o"), ("refused", False, "x")):
        night_indices = [
            index
            for index, night in enumerate(result["nights"])
            if night["trained"] and night["promoted"] == promoted
        ]
        axes.plot(night_indices, accuracy[night_indices], style, label=label)
    # A language that the starter does not score begins at 0, far below the rest.
    axes.set_ylim(accuracy[accuracy > 50].min() - 3, accuracy.max() + 3)
    axes.set(xlabel="night", ylabel=f"balanced accuracy on {result['test_row_count']:,} reviews, %")
    axes.set_title(f"{name}, {result['labels_per_night']} labels per night")
    axes.legend(loc="lower right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--plot", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    figure = Figure((5 * len(arguments.files), 3.8), layout="constrained")
    for index, path in enumerate(arguments.files, 1):
        cache_path = arguments.results / f"{path.stem}.json"
        if not cache_path.exists():
            cache_path.write_text(json.dumps(simulate_nights(path)))
        axes = figure.add_subplot(1, len(arguments.files), index)
        plot_nights(axes, path.stem, json.loads(cache_path.read_text()))
    figure.savefig(arguments.plot)


if __name__ == "__main__":
    main()
