"""The validation rows on which calibrate.py tunes, and each network's cached logits for them."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.lstm.inference import NetworkOutput
from nightscore.models.text.cleaning import clean_texts
from nightscore.models.text.tokenizer import Tokens


def select_by_hash(values: pd.Series, modulus: int) -> np.ndarray:
    """Return the mask with which targets.py holds English rows out of fine-tuning."""
    digests = (hashlib.sha256(str(value).encode()).digest()[:8] for value in values)
    return np.array([int.from_bytes(digest) % modulus == 0 for digest in digests])


def read_validation_rows(data_directory: Path) -> pd.DataFrame:
    """Return the validation splits and the English holdout, with a `group` column.

    Distillation saw the English rows, so they overstate accuracy. No test row is included.
    """
    languages = pd.read_parquet(
        data_directory / "languages", filters=[("split", "=", "validation")]
    )
    imdb = pd.read_parquet(data_directory / "imdb/train.parquet")
    imdb = imdb.rename(columns={"review": "text", "sentiment": "label"})
    domains = pd.read_parquet(data_directory / "domains.parquet")
    topics = pd.read_parquet(data_directory / "topics.parquet", filters=[("split", "!=", "test")])
    is_english = (topics.split == "train") & (topics.kind == "real") & (topics.language == "en")
    topics = topics[(topics.split == "validation") | (is_english & select_by_hash(topics.text, 16))]
    frames = [
        languages.assign(group="languages"),
        imdb[select_by_hash(imdb.movie_id, 10)].assign(group="imdb", language="en"),
        domains[select_by_hash(domains.text, 50)].assign(group="domains", language="en"),
        topics.assign(group=topics.kind),
    ]
    rows = pd.concat(frames, ignore_index=True)
    rows = rows[rows.label.isin(["positive", "negative"]) | rows.tone.notna()]
    rows = rows.assign(is_positive=rows.label.isin(["positive"]).astype(bool))
    return rows[["group", "language", "text", "is_positive", "tone", "topics"]].reset_index(
        drop=True
    )


def encode_rows(classifier: CascadeClassifier, rows: pd.DataFrame) -> Tokens:
    """Return the token ids of each row."""
    return classifier.vocabulary.encode(clean_texts(rows.text.tolist()))


def compute_cached_logits(
    classifier: CascadeClassifier, name: str, tokens: Tokens, cache_directory: Path
) -> NetworkOutput:
    """Return the logits of the network `name`, computed once for equal weights and tokens."""
    digest = hashlib.sha256()
    inputs = (tokens.ids, tokens.offsets, classifier.embeddings.values)
    for array in (*inputs, *classifier.networks[name].arrays):
        digest.update(array.tobytes())
    path = cache_directory / f"{name}-{digest.hexdigest()[:16]}.npz"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".partial.npz")
        np.savez(temporary_path, **vars(classifier.run_network(name, tokens)))
        temporary_path.replace(path)
    with np.load(path) as arrays:
        return NetworkOutput(**arrays)
