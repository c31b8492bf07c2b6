"""Train each architecture on IMDB train, measure it on IMDB test, and print a Markdown table.

    python benchmarks/architectures.py IMDB_DIRECTORY RESULTS_DIRECTORY [ROW ...]

IMDB_DIRECTORY holds train.parquet and test.parquet. Each finished row is cached in
RESULTS_DIRECTORY, so the same command resumes. Validation is split from train by film, as the
official split is.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.metrics import compute_metrics, compute_wilson_interval
from nightscore.models.training import train_model

# In ascending order of cost. A key is an architecture name, optionally followed by settings.
PUBLISHED_ACCURACY = {
    "naive-bayes": "83%",
    "tfidf": "90.6%",
    "average-pool": "86.5%",
    "average-pool tokens=400": "",
    "cnn": "86%",
    "word2vec-cnn": "85.6%",
    "gru": "",
    "lstm-small": "",
    "bilstm-stacked": "87.1%",
    "word2vec-bilstm": "about 80%",
    "word2vec-bilstm schedule=cyclical": "87%",
    "bert-small": "85.5%",
    "default": "",
}
VALIDATION_FRACTION = 0.06
# Train, validation and test row counts, where the full dataset would take hours on a CPU.
ROW_LIMITS = {"bert-small": (2000, 300, 2000)}


def build_examples(rows: pd.DataFrame, max_rows: int | None) -> Examples:
    rows = rows.sample(frac=1, random_state=0)[:max_rows]
    rating = rows.rating.to_numpy()
    return Examples(rows.review.tolist(), rating > 5, (rating - 1) / 9)


def split_by_film(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    films = np.random.default_rng(0).permutation(sorted(rows.movie_id.unique()))
    is_validation = rows.movie_id.isin(films[: int(VALIDATION_FRACTION * len(films))])
    return rows[~is_validation], rows[is_validation]


def measure_architecture(row: str, imdb: Path) -> dict[str, Any]:
    architecture, *assignments = row.split()
    train_rows, test_rows = (
        pd.read_parquet(imdb / f"{split}.parquet") for split in ("train", "test")
    )
    splits = (*split_by_film(train_rows), test_rows)
    train, validation, test = map(
        build_examples, splits, ROW_LIMITS.get(architecture, [None] * 3), strict=True
    )
    trained = train_model(
        TrainingData(train, validation),
        architecture=architecture,
        settings=dict(assignment.split("=", 1) for assignment in assignments),
    )
    metrics = compute_metrics(test.labels, trained.model.predict(test.texts))
    return {
        "accuracy": metrics.accuracy,
        "reviews": [len(train), len(validation), len(test)],
        "settings": trained.model.settings,
        "learning_curve": [epoch.model_dump() for epoch in trained.learning_curve],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imdb", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("rows", nargs="*", default=list(PUBLISHED_ACCURACY), help="by default, all")
    arguments = parser.parse_args()

    arguments.results.mkdir(parents=True, exist_ok=True)
    print("| Architecture | Accuracy | 95% interval | Published |\n|---|---|---|---|")
    for row in arguments.rows:
        cache_path = arguments.results / f"{row}.json"
        if not cache_path.exists():
            cache_path.write_text(json.dumps(measure_architecture(row, arguments.imdb), indent=2))
        result = json.loads(cache_path.read_text())
        test_count = result["reviews"][2]
        low, high = compute_wilson_interval(round(result["accuracy"] * test_count), test_count)
        cells = (f"`{row}`", f"{result['accuracy']:.1%}", f"{100 * low:.1f}–{high:.1%}")
        print(f"| {' | '.join(cells)} | {PUBLISHED_ACCURACY.get(row, '')} |", flush=True)


if __name__ == "__main__":
    main()
