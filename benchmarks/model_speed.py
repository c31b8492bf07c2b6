"""Time text -> all outputs, warm, in each mode, beside the tutorial BiLSTM in one run.

python benchmarks/model_speed.py IMDB_TEST [--rows 4000] [--model FILE...]
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from baseline import TutorialLstm

from nightscore.models.backend.device import select_device
from nightscore.models.loading import load_model, load_starter
from nightscore.models.model import Model
from nightscore.models.starter import read_starter_archive

ROUND_COUNT = 3
TUTORIAL = "tutorial BiLSTM, forward pass only"
# The accurate mode is timed on this fraction of the reviews.
ACCURATE_FRACTION = 0.1


def measure_seconds(function: Callable[[], object]) -> tuple[float, float]:
    """Return the wall-clock and CPU seconds of one call."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    function()
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def predict_table(model: Model, texts: list[str]) -> object:
    return model.predict(texts).to_table()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="Parquet with `review`, the texts to score")
    parser.add_argument("--model", type=Path, nargs="+", default=[], help="besides the starter")
    parser.add_argument("--rows", type=int, default=4000)
    arguments = parser.parse_args()

    device = select_device("auto")
    reviews = pd.read_parquet(arguments.reviews).review
    # A model caches the words that it has read, so each round has its own reviews.
    row_count = arguments.rows
    sample = reviews.sample(row_count * (ROUND_COUNT + 1), random_state=0).tolist()
    round_texts = [sample[start : start + row_count] for start in range(0, len(sample), row_count)]
    first_call_seconds, _ = measure_seconds(lambda: predict_table(load_starter(), sample[:300]))
    # Separate copies, so that one mode does not fill another's caches.
    models = {mode: load_model(read_starter_archive(), mode) for mode in ("fast", "balanced")}
    models |= {path.name: load_model(path.read_bytes()) for path in arguments.model}
    models["accurate"] = load_model(read_starter_archive(), "accurate")
    row_counts = dict.fromkeys([TUTORIAL, *models], row_count)
    row_counts["accurate"] = int(row_count * ACCURATE_FRACTION)
    tutorial = TutorialLstm(round_texts[0])

    def measure_round(texts: list[str]) -> dict[str, tuple[float, float]]:
        functions = {TUTORIAL: partial(tutorial.forward, tutorial.encode(texts))}
        for name, model in models.items():
            functions[name] = partial(predict_table, model, texts[: row_counts[name]])
        return {name: measure_seconds(function) for name, function in functions.items()}

    # Interleaving spreads noise evenly. The first round is a warm-up, and is discarded.
    rounds = [measure_round(texts) for texts in round_texts]
    rates = {
        name: [count / statistics.median(r[name][clock] for r in rounds[1:]) for clock in (0, 1)]
        for name, count in row_counts.items()
    }
    print(f"{row_count} reviews, {os.cpu_count()} cores, device {device}, median of {ROUND_COUNT}")
    print(f"{'':36}{'reviews/s':>10}{'x tutorial':>12}{'per CPU s':>11}{'x tutorial':>12}")
    wall_baseline, cpu_baseline = rates[TUTORIAL]
    for name, (wall, cpu) in rates.items():
        wall_ratio, cpu_ratio = wall / wall_baseline, cpu / cpu_baseline
        print(f"{name:36}{wall:10.0f}{wall_ratio:12.1f}{cpu:11.0f}{cpu_ratio:12.1f}")
    print(f"Loading the starter and scoring the first 300 reviews: {first_call_seconds:.1f} s")


if __name__ == "__main__":
    main()
