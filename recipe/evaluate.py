"""Print one JSON line of metrics for each network of each weights directory.

    python evaluate.py WORK_DIRECTORY validation|test WEIGHTS_DIRECTORY...

"validation" includes the English holdout. Use "test" once, after the weights are chosen.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import TONE, TONES, TOPIC, TokenStore
from sklearn import metrics
from spans import MAX_SPANS, Texts, predict_texts
from student import load_network, load_table
from targets import encode_topics

TOPIC_THRESHOLD = -0.4


def measure_sentiment(rows: pd.DataFrame, logits: np.ndarray) -> dict[str, float]:
    is_positive = (rows.label == "positive").to_numpy()
    return {
        "accuracy": metrics.balanced_accuracy_score(is_positive, logits[:, 0] > 0),
        "auc": metrics.roc_auc_score(is_positive, logits[:, 0]),
    }


def measure_labels(rows: pd.DataFrame, logits: np.ndarray) -> dict[str, float]:
    """Score tones and topics under the output rules of the product."""
    tones, topics = rows.tone.map(TONES.index).to_numpy(int), encode_topics(rows.topics)
    predicted = logits[:, TONE].argmax(1)
    predicted = np.where(np.isin(predicted, (1, 2)), predicted, 3 * (logits[:, 0] > 0))
    tone_losses = (
        np.logaddexp.reduce(logits[:, TONE], 1) - logits[:, TONE][np.arange(len(rows)), tones]
    )
    return {
        "tone_f1": metrics.f1_score(tones, predicted, average="macro"),
        "tone_loss": tone_losses.mean(),
        "topic_f1": metrics.f1_score(topics, logits[:, TOPIC] > TOPIC_THRESHOLD, average="micro"),
        "topic_ap": metrics.average_precision_score(topics, logits[:, TOPIC], average="micro"),
    }


def sample_contexts(anchors: pd.DataFrame, pool: pd.DataFrame, span_count: int) -> np.ndarray:
    """Return row indices: each anchor in the middle of `pool` rows with none of its topics."""
    rng = np.random.default_rng(0)
    is_eligible = ~(encode_topics(anchors.topics) @ encode_topics(pool.topics).T)
    index = np.array([rng.choice(pool.index[mask], span_count) for mask in is_eligible])
    index[:, span_count // 2] = anchors.index
    return index


def evaluate_weights(rows: pd.DataFrame, store: TokenStore, split: str, directory: Path) -> None:
    rows = rows[rows.split.isin(["validation", "holdout"] if split == "validation" else [split])]
    starts, lengths = store.get_review_spans()
    polar, labelled = rows[rows.label.isin(["negative", "positive"])], rows[rows.tone.notna()]
    polar_groups = polar.language.mask(polar.corpus.str.startswith("imdb"), "imdb")
    labelled_groups = labelled.kind.mask(labelled.split == "holdout", "english")
    short = labelled[lengths[labelled.index] <= 48]
    anchors = short[(short.topics != "") & short.tone.isin(["negative", "positive"])]
    triples = sample_contexts(anchors, short, 3)
    padded = sample_contexts(
        anchors, short[(short.tone == "neutral") & (short.topics == "")], MAX_SPANS
    )
    indices = [polar.index.to_numpy(), labelled.index.to_numpy(), triples, padded]
    texts = Texts.concatenate(
        [Texts.from_spans(starts[index], lengths[index]) for index in indices]
    )
    boundaries = np.cumsum([len(index) for index in indices])[:-1]
    anchor_starts, anchor_ends = lengths[triples].cumsum(1).T[:2, :, None]

    table = load_table(directory)
    for name in ("fast", "medium", "large"):
        if not (directory / f"{name}.safetensors").exists():
            continue
        logits, evidence = (
            np.split(output.cpu().numpy(), boundaries)
            for output in predict_texts(table, load_network(directory, name), store.ids, texts)
        )
        results = {}
        for measure, frame, groups, values in (
            (measure_sentiment, polar, polar_groups, logits[0]),
            (measure_labels, labelled, labelled_groups, logits[1]),
        ):
            for group in sorted(groups.unique()):
                mask = (groups == group).to_numpy()
                results[group] = measure(frame[mask], values[mask]) | {"rows": mask.sum()}
        is_inside = (anchor_starts <= evidence[2]) & (evidence[2] < anchor_ends)
        results["evidence"] = {
            "accuracy": is_inside[encode_topics(anchors.topics)].mean(),
            "rows": len(anchors),
        }
        results["padded"] = measure_sentiment(anchors.assign(label=anchors.tone), logits[3]) | {
            "topic_f1": measure_labels(anchors, logits[3])["topic_f1"]
        }
        rounded = {
            group: {key: round(float(value), 4) for key, value in values.items()}
            for group, values in results.items()
        }
        print(json.dumps({"weights": directory.name, "network": name, **rounded}), flush=True)


def main(work_directory: Path, split: str, directories: list[Path]) -> None:
    rows = pd.read_parquet(work_directory / "rows.parquet")
    store = TokenStore.load(work_directory, "student")
    for directory in directories:
        evaluate_weights(rows, store, split, directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], [Path(argument) for argument in sys.argv[3:]])
