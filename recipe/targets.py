"""Build the training targets for finetune.py, with the teacher's saved logits and no teacher.

    python targets.py WORK_DIRECTORY WEIGHTS_DIRECTORY TEACHER_LOGITS

Reads WORK/corpus.parquet. Writes rows.parquet, tokens.npz and targets.safetensors beside it.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import SENTIMENT, TONE, TONES, TOPIC, TOPIC_LABELS, TokenStore, to_device
from prepare import tokenize_texts
from safetensors.torch import save_file
from spans import Texts, predict_texts
from student import load_network, load_table

HARD_CASES_PATH = Path(__file__).with_name("hard-cases.tsv")
ENSEMBLE_WEIGHTS = {"large": 0.7, "medium": 0.3}
LABEL_WEIGHT = 0.6


def hash_texts(texts: pd.Series) -> np.ndarray:
    digests = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts.tolist())
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def assign_splits(corpus: pd.DataFrame, hashes: np.ndarray, has_teacher: np.ndarray) -> pd.Series:
    """Return the splits, with an English "holdout" and with "unused" for rows to leave out."""
    is_train = corpus.split == "train"
    is_imdb, has_tone = corpus.corpus == "imdb", corpus.tone.notna()
    is_sampled = (
        (is_imdb & (hash_texts(corpus.movie_id.astype(str).fillna("")) % 10 == 0))
        | (~is_imdb & corpus.label.notna() & (hashes % 50 == 0))
        | ((corpus.kind == "real") & (hashes % 16 == 0))
    )
    is_holdout = is_train & (corpus.language == "en") & is_sampled
    is_leak = pd.Series(hashes).isin(hashes[~is_train | is_holdout])
    is_duplicate = pd.Series(hashes).duplicated(keep="last")
    is_unused = is_train & (is_leak | is_duplicate | ~(has_teacher | has_tone))
    return corpus.split.mask(is_unused, "unused").mask(is_holdout, "holdout")


def encode_topics(topics: pd.Series) -> np.ndarray:
    """Return a boolean matrix with one column for each of TOPIC_LABELS."""
    rows = [set(labels.split()) for labels in topics]
    return np.array([[label in row for label in TOPIC_LABELS] for row in rows], bool)


def blend_labels(logits: torch.Tensor, rows: pd.DataFrame, weights: torch.Tensor) -> torch.Tensor:
    """Return logits whose probabilities are moved by `weights` towards the rows' own labels."""
    tones = to_device(rows.tone.to_numpy(str)[:, None] == np.array(TONES)).float()
    topics = to_device(encode_topics(rows.topics)).float()
    polarity = tones[:, 3:] - tones[:, :1]
    sentiment = logits[:, SENTIMENT]
    blended = logits.clone()
    # A positive or negative tone sets a minimum margin of 3 on the sentiment logit.
    blended[:, SENTIMENT] += polarity * (3 - polarity * sentiment).clamp(min=0)
    blended[:, TONE] = logits[:, TONE].softmax(1).lerp(tones, weights).log()
    blended[:, TOPIC] = logits[:, TOPIC].sigmoid().lerp(topics, weights).logit(1e-3)
    return blended


def correct_topics(
    sentence_topics: torch.Tensor, review_topics: torch.Tensor, owners: torch.Tensor
) -> torch.Tensor:
    """Shift the sentences' topic logits so that their maximum equals their review's logit."""
    maxima = torch.zeros_like(review_topics).scatter_reduce(
        0, owners[:, None].expand_as(sentence_topics), sentence_topics, "amax", include_self=False
    )[owners]
    limits = review_topics[owners]
    increase = (limits - maxima).clamp(min=0) * (sentence_topics - maxima).exp()
    return (sentence_topics + increase).minimum(limits)


def main(work_directory: Path, weights_directory: Path, teacher_logits_path: Path) -> None:
    hard_cases = pd.read_csv(HARD_CASES_PATH, sep="\t").assign(
        corpus="topics", split="train", kind="model-written", topics=""
    )
    corpus = pd.concat(
        [pd.read_parquet(work_directory / "corpus.parquet"), hard_cases], ignore_index=True
    )
    teacher, hashes = np.load(teacher_logits_path), hash_texts(corpus.text)
    teacher_hashes, first_index = np.unique(teacher["text_sha256"], return_index=True)
    teacher_index = np.append(first_index, -1)[pd.Index(teacher_hashes).get_indexer(hashes)]
    corpus["split"] = assign_splits(corpus, hashes, teacher_index >= 0)
    corpus.drop(columns="text").to_parquet(work_directory / "rows.parquet")
    print(corpus.split.value_counts().to_dict(), flush=True)
    pieces = json.loads((weights_directory / "vocabulary.json").read_text("utf-8"))
    tokenize_texts(corpus.text.tolist(), work_directory, pieces, None)

    store, table = TokenStore.load(work_directory, "student"), load_table(weights_directory)
    sentences = Texts.from_spans(*store.get_sentence_spans())
    sentence_logits = torch.stack(
        [
            weight
            * predict_texts(table, load_network(weights_directory, name), store.ids, sentences)[0]
            for name, weight in ENSEMBLE_WEIGHTS.items()
        ]
    ).sum(0)
    sentence_counts = to_device(np.diff(store.review_offsets))
    first_sentences = to_device(store.review_offsets[:-1])
    # Of the training rows, only hard-cases.tsv has no teacher logits.
    has_teacher = to_device(teacher_index >= 0)[:, None]
    teacher_logits = to_device(teacher["logits"]).T[to_device(teacher_index)] / 4
    review_logits = teacher_logits.where(has_teacher, sentence_logits[first_sentences])
    labelled = corpus[(corpus.split == "train") & corpus.tone.notna()]
    index = to_device(labelled.index.to_numpy(copy=True))
    label_weights = torch.where(has_teacher[index], LABEL_WEIGHT, 0.95)
    review_logits[index] = blend_labels(review_logits[index], labelled, label_weights)

    owners = torch.repeat_interleave(sentence_counts)
    sentence_logits[:, TOPIC] = correct_topics(
        sentence_logits[:, TOPIC], review_logits[:, TOPIC], owners
    )
    is_single = sentence_counts == 1
    sentence_logits[first_sentences[is_single]] = review_logits[is_single]
    targets = {"reviews": review_logits, "sentences": sentence_logits}
    save_file(
        {name: logits.half().contiguous().cpu() for name, logits in targets.items()},
        work_directory / "targets.safetensors",
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
