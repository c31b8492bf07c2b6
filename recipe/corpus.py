"""Assemble WORK/corpus.parquet. Rows whose split is not "train" are only evaluated.

python corpus.py DATA_DIRECTORY WORK_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

COLUMNS = [
    "corpus",
    "split",
    "language",
    "text",
    "stars",
    "label",
    "tone",
    "topics",
    "kind",
    "movie_id",
]


def read_imdb(data_directory: Path, split: str) -> pd.DataFrame:
    frame = pd.read_parquet(data_directory / f"imdb/{split}.parquet")
    frame = frame.rename(columns={"review": "text", "sentiment": "label"})
    return frame.assign(
        corpus="imdb" if split == "train" else f"imdb_{split}",
        split="test" if split == "test" else "train",
        language="en",
        stars=np.ceil(frame.get("rating", np.nan) / 2),
    )


def main(data_directory: Path, work_directory: Path) -> None:
    frames = [
        *(read_imdb(data_directory, split) for split in ("train", "test", "unsup")),
        pd.read_parquet(data_directory / "domains.parquet").assign(
            corpus="domains", split="train", language="en"
        ),
        pd.read_parquet(data_directory / "languages").assign(corpus="languages"),
        pd.read_parquet(data_directory / "topics.parquet").assign(corpus="topics"),
    ]
    corpus = pd.concat(frames, ignore_index=True)[COLUMNS]
    corpus["stars"] = corpus.stars.astype(float).round()
    key, is_train = (
        corpus.text.str.lower().str.replace(r"[\s.,!?]+", "", regex=True),
        corpus.split == "train",
    )
    is_leak = is_train & key.isin(set(key[~is_train & (key.str.len() > 25)]))
    work_directory.mkdir(exist_ok=True)
    corpus[~is_leak].reset_index(drop=True).to_parquet(
        work_directory / "corpus.parquet", compression="zstd"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
