"""Shared helpers of the end-to-end benchmarks. Importing this adds tests/ to `sys.path`."""

import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa

from nightscore.settings import Settings
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.options import ReadOptions
from nightscore.sources.reader import open_reviews
from nightscore.sql.database import open_database

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))


@contextmanager
def open_temporary_database():
    """Yield an embedded database in a temporary home directory."""
    with (
        TemporaryDirectory() as home,
        open_database(Settings(home=home, database_url=None)) as database,
    ):
        yield database


def read_shuffled_reviews(path):
    """Return the reviews in `path` that have text, as `review`, `product` and `label`."""
    [file] = find_inputs([str(path)])
    rows = pa.concat_tables(
        chunk.rows for chunk in open_reviews(file, ReadOptions()).iter_chunks()
    ).to_pandas()
    label = rows["label"].fillna(rows["star_label"]).map({True: "positive", False: "negative"})
    reviews = pd.DataFrame({"review": rows["text"], "product": rows["product"], "label": label})
    return reviews.dropna(subset="review").sample(frac=1, random_state=0).reset_index(drop=True)
