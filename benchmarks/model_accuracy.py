"""Measure the starter on its test sets, and on each language's validation rows.

    python benchmarks/model_accuracy.py DATA_DIRECTORY EXPORTS_DIRECTORY [--modes MODE...]

An unscored review counts as wrong. The balanced mode takes about three CPU minutes.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import f1_score

from nightscore.models.loading import load_starter
from nightscore.models.metrics import compute_metrics
from nightscore.models.model import Model
from nightscore.models.text.cleaning import clean_texts
from nightscore.sentiment import TOPIC_LABELS, TOPICS, Tone
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.options import ReadOptions
from nightscore.sources.reader import open_reviews
from nightscore.tasks.model_input import get_effective_labels, get_model_text

EXPORT_GROUPS = {
    "Five English exports": (
        "gplay_banks.csv",
        "skytrax_lounge.csv",
        "amazon_Magazine_Subscriptions_5.json.gz",
        "steam_reviews.csv",
        "appstore_yelp_app_v2.csv",
    ),
    "Four other exports": (
        "gplay_grab_semicolon.csv",
        "trustpilot_keytrade.json",
        "tripadvisor_restaurants_es.csv",
        "waimai_10k_zh.csv",
    ),
}
TOPIC_NAMES = [
    f"{topic}{'+' if sentiment == 'positive' else '-'}" for topic, sentiment in TOPIC_LABELS
]


def read_export(path: Path) -> pd.DataFrame:
    """Return an export's labelled reviews as `is_positive` and the `text` that scoring reads."""
    [file] = find_inputs([str(path)])
    rows = pa.concat_tables(chunk.rows for chunk in open_reviews(file, ReadOptions()).iter_chunks())
    table = pa.table({"text": get_model_text(rows), "is_positive": get_effective_labels(rows)})
    return table.filter(pc.field("text") != "").drop_null().to_pandas()


def read_language_rows(data_directory: Path) -> pd.DataFrame:
    """Return the positive and negative validation rows that have text once cleaned."""
    filters = [("split", "=", "validation"), ("label", "!=", "neutral")]
    rows = pd.read_parquet(data_directory / "languages", filters=filters)
    rows = rows[np.array(clean_texts(rows.text.tolist()).to_pylist(), object) != ""]
    return rows.assign(is_positive=(rows.label == "positive").astype(bool))


def report_sentiment(model: Model, name: str, rows: pd.DataFrame) -> float:
    """Print the figures of one set, and return its balanced accuracy."""
    predictions = model.predict(rows.text.tolist())
    metrics = compute_metrics(rows.is_positive.to_numpy(bool), predictions)
    print(
        f"  {name:42}{metrics.rows:6} rows, balanced accuracy {metrics.balanced_accuracy:.2%}, "
        f"calibration error {metrics.ece:.4f}, unscored {1 - metrics.coverage:.2%}",
        flush=True,
    )
    return metrics.balanced_accuracy


def report_imdb(model: Model, arguments: argparse.Namespace) -> None:
    rows = pd.read_parquet(arguments.data / "imdb/test.parquet")
    report_sentiment(model, "IMDB test", rows.assign(text=rows.review, is_positive=rows.rating > 5))


def report_exports(model: Model, arguments: argparse.Namespace) -> None:
    for group, names in EXPORT_GROUPS.items():
        accuracies = [
            report_sentiment(model, name, read_export(arguments.exports / name)) for name in names
        ]
        print(f"{group}: {np.mean(accuracies):.2%}")


def report_languages(model: Model, arguments: argparse.Namespace) -> None:
    groups = read_language_rows(arguments.data).groupby("language")
    accuracies = [report_sentiment(model, language, rows) for language, rows in groups]
    print(f"Mean of {len(accuracies)} languages, validation: {np.mean(accuracies):.2%}")


def report_topics(model: Model, arguments: argparse.Namespace) -> None:
    rows = pd.read_parquet(arguments.data / "topics.parquet", filters=[("split", "=", "test")])
    predictions = model.predict(rows.text.tolist())
    tones = [list(Tone).index(tone) for tone in rows.tone]
    tone_f1 = f1_score(tones, predictions.tone_index, labels=range(len(Tone)), average=None)
    expected = np.array([np.isin(TOPIC_NAMES, topics.split()) for topics in rows.topics])
    actual = predictions.topic_mask
    for index, topic in enumerate(TOPICS):
        columns = slice(2 * index, 2 * index + 2)
        labelled, predicted = expected[:, columns].sum(), actual[:, columns].sum()
        correct = (expected & actual)[:, columns].sum()
        print(
            f"  {topic:12}{labelled:4} labelled, {predicted:4} predicted, precision "
            f"{correct / max(predicted, 1):.0%}, recall {correct / max(labelled, 1):.0%}"
        )
    print(f"Tone macro F1 {tone_f1.mean():.4f} ({', '.join(Tone)}: {tone_f1.round(2)})")
    print(f"Topic micro F1 {f1_score(expected, actual, average='micro'):.4f}")


REPORTS: dict[str, Callable[[Model, argparse.Namespace], None]] = {
    "topics": report_topics,
    "languages": report_languages,
    "imdb": report_imdb,
    "exports": report_exports,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has imdb/, languages/ and topics.parquet")
    parser.add_argument("exports", type=Path)
    parser.add_argument("--modes", nargs="+", default=["balanced"])
    parser.add_argument("--sets", nargs="+", choices=REPORTS, default=list(REPORTS))
    arguments = parser.parse_args()
    for mode in arguments.modes:
        print(f"scoring_mode={mode}")
        for name in arguments.sets:
            REPORTS[name](load_starter(mode), arguments)


if __name__ == "__main__":
    main()
