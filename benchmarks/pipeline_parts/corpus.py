"""Writes CSV files of any number of distinct reviews, drawn from real ones.

A file is in date order and ends today. It has 200 products of very unequal size, 40 versions and
eight countries. In its last three days, a third of the largest product's reviews have one star
and the version `REGRESSED_VERSION`, so that a report has a rise to explain.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

REGRESSED_VERSION = "9.9"
_SPLICED_SUFFIX = "-spliced"
_REAL_KINDS = ["long", "short", "chinese", "short-chinese"]
# A spliced review joins the halves of two unrelated ones, so it often contradicts itself.
KINDS = [*_REAL_KINDS, *(kind + _SPLICED_SUFFIX for kind in _REAL_KINDS)]

_COUNTRIES = np.array(["US", "GB", "DE", "FR", "ES", "BR", "IN", "JP"])
_BATCH_SIZE = 100_000
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Corpus:
    """The files of one kind of review, each written to `output_directory` on first use."""

    kind: str
    data_directory: Path
    output_directory: Path

    def get_file(self, row_count, *, seed=0, day_count=1095):
        """Return the path of a CSV. Files with different seeds have no review id in common."""
        path = self.output_directory / f"{self.kind}-{row_count}-{seed}-{day_count}.csv"
        if not path.exists():
            with path.open("wb") as file:
                for index, rows in enumerate(self._generate_batches(row_count, seed, day_count)):
                    csv.write_csv(rows, file, csv.WriteOptions(include_header=index == 0))
        return path

    def _generate_batches(self, row_count, seed, day_count):
        reviews = _read_reviews(self.data_directory, self.kind.removesuffix(_SPLICED_SUFFIX))
        heads, tails = map(pa.array, zip(*map(_split_text, reviews["text"]), strict=True))
        stars = reviews["stars"].to_numpy(int)
        rng, midnight = np.random.default_rng(seed), np.datetime64("today").astype("datetime64[s]")
        for offset in range(0, row_count, _BATCH_SIZE):
            numbers = np.arange(offset, min(offset + _BATCH_SIZE, row_count))
            size, ages = len(numbers), (1 - numbers / row_count) * day_count * _DAY_SECONDS
            products = 1 + (200 * rng.random(size) ** 3).astype(int)
            is_regressed = (products == 1) & (ages < 3 * _DAY_SECONDS) & (numbers % 3 == 0)
            indices = rng.integers(len(stars), size=size)
            indices[is_regressed] = rng.choice(np.flatnonzero(stars == 1), is_regressed.sum())
            tail_indices = indices
            if self.kind.endswith(_SPLICED_SUFFIX):
                tail_indices = rng.integers(len(stars), size=size)
            versions = _concatenate("4.", numbers * 40 // row_count)
            yield pa.table(
                {
                    "review_id": _concatenate(f"r{seed}-", numbers),
                    "date": midnight - ages.astype("timedelta64[s]"),
                    "product": _concatenate("Product ", products),
                    "country": rng.choice(_COUNTRIES, size),
                    "app_version": pc.if_else(is_regressed, REGRESSED_VERSION, versions),
                    "rating": stars[indices],
                    "review": _concatenate(
                        heads.take(indices), tails.take(tail_indices), " ", numbers
                    ),
                }
            )


@cache
def _read_reviews(data_directory, kind):
    """Return the `text` and the `stars`, from 1 to 5, of the real reviews of `kind`."""
    if kind == "long":
        reviews = pd.read_parquet(data_directory / "imdb" / "test.parquet")
        return pd.DataFrame({"text": reviews["review"], "stars": (reviews["rating"] + 1) // 2})
    if kind == "short":
        reviews = pd.read_parquet(data_directory / "domains.parquet").query("domain == 'apps'")
    else:
        reviews = pd.read_parquet(data_directory / "languages" / "zh.parquet")
    if kind != "chinese":
        # In bytes, since a Chinese character takes three and says about as much as three letters.
        reviews = reviews[reviews["text"].str.encode("utf-8").str.len() < 100]
    label_stars = reviews["label"].map({"negative": 1, "neutral": 3, "positive": 5})
    return reviews.assign(stars=reviews["stars"].fillna(label_stars)).dropna(subset="stars")


def _split_text(text):
    """Split `text` at the first space of its second half or, if there is none, in the middle."""
    middle = len(text) // 2
    index = max(text.find(" ", middle), middle)
    return text[:index], text[index:]


def _concatenate(*parts):
    strings = [part if isinstance(part, str) else pc.cast(part, pa.string()) for part in parts]
    return pc.binary_join_element_wise(*strings, "")
