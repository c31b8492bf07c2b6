"""Compare the starter's accuracy and speed with a multilingual BERT, on the same reviews.

    python benchmarks/model_against_bert.py EXPORTS_DIRECTORY PYTHON [--rows-per-class 22]

PYTHON is the interpreter of a separate environment that has torch and transformers. The sample has
equally many positive and negative reviews from each of nine exports, in five languages.
"""

import argparse
import json
import statistics
import subprocess
import timeit
from functools import partial
from pathlib import Path

import pandas as pd
from model_accuracy import EXPORT_GROUPS, read_export

from nightscore.models.backend.device import select_device
from nightscore.models.loading import load_starter

BERT_NAME = "nlptown/bert-base-multilingual-uncased-sentiment"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("--rows-per-class", type=int, default=22, help="from each export")
    parser.add_argument("--batch-sizes", nargs="+", default=["1", "8", "32"])
    arguments = parser.parse_args()

    rows = pd.concat(
        read_export(arguments.exports / name)
        .groupby("is_positive")
        .sample(arguments.rows_per_class, random_state=0)
        for names in EXPORT_GROUPS.values()
        for name in names
    )
    texts, labels = rows.text.tolist(), rows.is_positive.to_numpy(bool)
    worker = Path(__file__).with_name("transformer_worker.py")
    output = subprocess.check_output(
        [arguments.python, worker, BERT_NAME, *arguments.batch_sizes],
        input=json.dumps(texts),
        text=True,
    )
    bert = json.loads(output.splitlines()[-1])
    batch_size, bert_seconds = min(bert["seconds"].items(), key=lambda item: item[1])
    print(f"{len(texts)} reviews. An unscored review counts as wrong.")
    print(
        f"{BERT_NAME}, batch size {batch_size}: {(labels == bert['is_positive']).mean():.1%} "
        f"correct, {len(texts) / bert_seconds:.1f} reviews/s"
    )
    select_device("cpu")
    for mode in ("fast", "balanced", "accurate"):
        predict = partial(load_starter(mode).predict, texts)
        accuracy = (predict().class_index == labels).mean()
        seconds = statistics.median(timeit.repeat(predict, number=1, repeat=3))
        print(
            f"nightscore, {mode}: {accuracy:.1%} correct, {len(texts) / seconds:.0f} reviews/s, "
            f"{bert_seconds / seconds:.0f} times as fast"
        )


if __name__ == "__main__":
    main()
