"""Check that a GPU's outputs agree with the CPU's, and time scoring and training on it.

    python benchmarks/gpu_check.py IMDB_TRAIN

The CPU's outputs come from a subprocess with no visible GPU. Without a GPU, the check runs on the
CPU and reports that. The exit status is 1 if the outputs differ or validation accuracy is too low.
"""

import argparse
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.backend.device import select_device
from nightscore.models.backend.gpu_parity import TOLERANCE, measure_cpu_difference
from nightscore.models.loading import load_starter
from nightscore.models.lstm.inference import NetworkRunner
from nightscore.models.model import Model
from nightscore.models.predictions import Predictions
from nightscore.models.training import train_model

MODES = ("fast", "balanced", "accurate")
MIN_ACCURACY = 0.7
CPU_SCRIPT = """
import pickle, sys
from nightscore.models.loading import load_starter
texts, modes = pickle.load(sys.stdin.buffer)
pickle.dump([load_starter(mode).predict(texts) for mode in modes], sys.stdout.buffer)
"""


def expand_topics(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability and the passage of every topic label of every text."""
    probabilities = np.zeros(predictions.topic_mask.shape)
    passages = np.full(predictions.topic_mask.shape, "", object)
    probabilities[predictions.topic_mask] = predictions.topic_probabilities
    passages[predictions.topic_mask] = predictions.passages.to_pylist()
    return probabilities, passages


def compare_with_cpu(texts: list[str]) -> float:
    """Print the differences in each mode and output, and return the largest in a probability."""
    output = subprocess.check_output(
        [sys.executable, "-c", CPU_SCRIPT],
        input=pickle.dumps((texts, MODES)),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
    )
    largest = measure_cpu_difference(load_starter(), texts)
    print(f"Largest difference from the CPU in any output of any network: {largest:.1e}")
    for mode, expected in zip(MODES, pickle.loads(output), strict=True):
        actual = load_starter(mode).predict(texts)
        probabilities, passages = zip(*map(expand_topics, (actual, expected)), strict=True)
        in_both = actual.topic_mask & expected.topic_mask
        sentiment = np.nanmax(abs(actual.probability - expected.probability))
        topic = abs(probabilities[0] - probabilities[1])[in_both].max(initial=0)
        counts = {
            name: int((getattr(actual, name) != getattr(expected, name)).sum())
            for name in ("class_index", "tone_index", "stars", "topic_mask")
        } | {"passages": int((passages[0] != passages[1])[in_both].sum())}
        print(f"{mode}: probability {sentiment:.1e}, topic probability {topic:.1e}")
        print(f"  values that differ, in {len(texts)} reviews: {counts}")
        largest = max(largest, sentiment, topic)
    return largest


def time_scoring(model: Model, texts: list[str]) -> None:
    """Print the warm rate, and the share of the time that the networks take."""
    compute_outputs, network_seconds = NetworkRunner.compute_outputs, []

    def time_network(*arguments: object) -> object:
        start = time.perf_counter()
        output = compute_outputs(*arguments)
        network_seconds.append(time.perf_counter() - start)
        return output

    model.predict(texts)
    with mock.patch.object(NetworkRunner, "compute_outputs", time_network):
        start = time.perf_counter()
        model.predict(texts).to_table()
        seconds = time.perf_counter() - start
    print(
        f"{model.scoring_mode}, warm: {len(texts) / seconds:.0f} reviews/s, "
        f"{sum(network_seconds) / seconds:.0%} of the time in the networks and their batching"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="Parquet with `review` and `rating` (1-10)")
    parser.add_argument("--rows", type=int, default=25_000)
    parser.add_argument("--compared-rows", type=int, default=500)
    parser.add_argument("--epochs", type=int, default=2, help="0 skips training")
    arguments = parser.parse_args()

    table = pq.read_table(arguments.reviews)
    table = table.take(np.random.default_rng(0).permutation(len(table))[: arguments.rows])
    texts, rating = table["review"].to_pylist(), (table["rating"].to_numpy() - 1) / 9
    print(f"Device: {select_device('auto')}")

    # Every other review is cut short, so that the rule for short reviews applies too.
    compared = [text[: 200 if index % 2 else None] for index, text in enumerate(texts)]
    is_passing = compare_with_cpu(compared[: arguments.compared_rows]) <= TOLERANCE
    for mode in MODES:
        time_scoring(load_starter(mode), texts)
    if arguments.epochs:
        validation_count = len(texts) // 10
        splits = (slice(validation_count, None), slice(validation_count))
        data = TrainingData(
            *(Examples(texts[split], rating[split] > 0.5, rating[split]) for split in splits)
        )
        start = time.perf_counter()
        curve = train_model(data, settings={"epochs": arguments.epochs}).learning_curve
        seconds, accuracy = time.perf_counter() - start, curve[-1].validation_accuracy
        print(f"Training, {len(curve)} epochs of {len(data.train)} rows: {seconds:.0f} s")
        print(f"Validation accuracy: {accuracy:.1%}")
        is_passing &= accuracy >= MIN_ACCURACY
    return 0 if is_passing else 1


if __name__ == "__main__":
    sys.exit(main())
