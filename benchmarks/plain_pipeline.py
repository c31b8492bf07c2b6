"""A typical pandas and Keras baseline, with no validation and reviews truncated to 200 words.

    python benchmarks/plain_pipeline.py CSV DATABASE_URL [--only-load]

Prints the elapsed seconds, excluding imports and vocabulary fitting.
"""

import argparse
import time

import pandas as pd
import sqlalchemy


def load_reviews(path, engine, *, clean):
    reviews = pd.read_csv(path)
    if clean:
        text = reviews["review"].str.lower().str.replace(r"<[^>]+>|https?://\S+", " ", regex=True)
        reviews["review"] = text.str.replace(r"[^a-z0-9' ]+", " ", regex=True)
    reviews.to_sql("plain_reviews", engine, if_exists="replace", index=False)


def score_reviews(engine, model):
    reviews = pd.read_sql("SELECT review_id, review FROM plain_reviews", engine)
    scores = reviews[["review_id"]].assign(probability=model.predict(reviews["review"].tolist()))
    scores.to_sql("plain_scores", engine, if_exists="replace", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("url")
    parser.add_argument("--only-load", action="store_true", help="read_csv and to_sql alone")
    arguments = parser.parse_args()
    engine, model = sqlalchemy.create_engine(arguments.url), None
    if not arguments.only_load:
        from baseline import TutorialLstm

        sample = pd.read_csv(arguments.csv, nrows=2000)["review"].tolist()
        model = TutorialLstm(sample)
        model.predict(sample[:600])

    start_time = time.perf_counter()
    load_reviews(arguments.csv, engine, clean=model is not None)
    if model:
        score_reviews(engine, model)
    print(time.perf_counter() - start_time)


if __name__ == "__main__":
    main()
