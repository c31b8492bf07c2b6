"""Measures how often `report` names a planted regression, and how often it claims a false change.

    python benchmarks/report_regressions.py TOPICS_PARQUET EXPORT... [--split test] [--seed 1]

docs/report.md describes the method. Predictions are cached in --cache, by the hash of the texts:
delete it after a change of model.
"""

import argparse
import hashlib
import json
import random
from collections import Counter
from datetime import date, timedelta
from itertools import chain
from pathlib import Path
from tempfile import gettempdir

import pandas as pd
from harness import open_temporary_database, read_shuffled_reviews

from helpers.scored_reviews import insert_reviews, write_reviews
from nightscore import Client
from nightscore.tasks.report.build import build_report
from nightscore.tasks.report.significance import Proportion, compute_p_value

FIRST_DAY = date(2024, 1, 1)
BASELINE_WEEKS = 4
SAMPLE_SIZE = 2000
WEEKLY_VOLUMES = (30, 100, 300)
PLANTED_COUNTS = (15, 20, 30)
COUNTRY_WEIGHTS = {"US": 40, "GB": 25, "DE": 15, "BR": 12, "IN": 8}
MIN_POOL_SIZE = 10


def predict_reviews(client, texts, cache_directory):
    """Return the model's outputs for each text, as the fields that `write_reviews` takes."""
    path = cache_directory / f"{hashlib.sha256(json.dumps(texts).encode()).hexdigest()}.json"
    if not path.exists():
        reviews = [
            prediction.model_dump(mode="json", include={"sentiment", "tone", "language"})
            | {
                "text": text[:200],
                "topics": [(topic.topic, topic.sentiment) for topic in prediction.topics or []],
            }
            for text, prediction in zip(texts, client.predict_records(texts), strict=True)
        ]
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(reviews))
    return json.loads(path.read_text())


def load_complaint_pools(client, arguments):
    """Return the reviews that complain about each topic, by their labels and not by our model."""
    rows = pd.read_parquet(arguments.topics).query("kind == 'real' and split == @arguments.split")
    labels = [[t[:-1] for t in topics.split() if t.endswith("-")] for topics in rows["topics"]]
    reviews = predict_reviews(client, rows["text"].tolist(), arguments.cache)
    pools = {}
    for review, topics in zip(reviews, labels, strict=True):
        # A review with many complaints has no single right topic.
        for topic in topics if len(topics) <= 2 else []:
            pools.setdefault(topic, []).append(review)
    return {topic: pool for topic, pool in pools.items() if len(pool) >= MIN_POOL_SIZE}


def generate_week(generator, reviews, source, week, count, adoption):
    """Return a random sample of `reviews`. A fraction `adoption` is on the week's new version."""
    version_weights = (adoption, 0.7 * (1 - adoption), 0.3 * (1 - adoption))
    return [
        review
        | {
            "source": source,
            "day": FIRST_DAY + timedelta(7 * week + generator.randrange(7)),
            "country": generator.choices(list(COUNTRY_WEIGHTS), COUNTRY_WEIGHTS.values())[0],
            "app_version": f"4.{week + 2 - generator.choices(range(3), version_weights)[0]}",
        }
        for review in generator.choices(reviews, k=count)
    ]


def count_complaints(reviews, topic):
    """Return the proportion of the scored `reviews` in which the model finds that complaint."""
    scored = [review for review in reviews if review["sentiment"]]
    return Proportion(sum([topic, "negative"] in r["topics"] for r in scored), len(scored))


def run_trials(database, generator, name, reviews, pools, volume, week_count):
    """Yield one record for each shuffled week, and one for each regression planted in it."""
    source = f"{name}-{volume}"
    weeks = range(BASELINE_WEEKS + week_count)
    adoptions = [generator.uniform(0.1, 0.6) for _ in weeks]
    history = [generate_week(generator, reviews, source, w, volume, adoptions[w]) for w in weeks]
    insert_reviews(database, [review for week in history for review in week])
    # A product's frequent complaints are the realistic regressions, and the hardest to detect.
    frequencies = Counter(t for r in reviews for t, s in r["topics"] if s == "negative")
    topics = [topic for topic, _ in frequencies.most_common() if topic in pools][:8]

    for week in weeks[BASELINE_WEEKS:]:
        until = FIRST_DAY + timedelta(7 * week + 6)

        def get_product(planted, until=until):
            with database.transaction() as transaction:
                savepoint = transaction.connection.begin_nested()
                write_reviews(transaction, planted)
                [product] = build_report(transaction, until=until, source=source).products
                savepoint.rollback()
            return product

        product = get_product([])
        is_claimed = product.has_rise or product.change == "fell"
        yield {"export": name, "volume": volume, "added": 0, "claimed": is_claimed}
        # The last regression affects all reviews alike, so no slice must be named.
        for added, has_slice in [*((count, True) for count in PLANTED_COUNTS), (20, False)]:
            topic, country = generator.choice(topics), generator.choice([*COUNTRY_WEIGHTS])
            slices = [("app_version", f"4.{week + 2}"), ("country", country)]
            expected_slice = generator.choice(slices) if has_slice else None
            planted = generate_week(generator, pools[topic], source, week, added, adoptions[week])
            for review in planted:
                # The export's languages, so that a foreign language does not reveal them.
                review["language"] = generator.choice(reviews)["language"]
                review.update([expected_slice] if has_slice else [])
            product = get_product(planted)
            rise = next((rise for rise in product.rises if rise.topic), None)
            baseline = count_complaints(chain(*history[week - BASELINE_WEEKS : week]), topic)
            in_slice = [r for r in history[week] if not has_slice or expected_slice in r.items()]
            sample = count_complaints(in_slice + planted, topic)
            detected_count = count_complaints(planted, topic).matches
            named_slice = rise and rise.slice and (rise.slice.field, rise.slice.value)
            yield {
                "export": name,
                "volume": volume,
                "added": added,
                "has_slice": has_slice,
                "topic": topic,
                "recall": detected_count / added,
                "detected_15": detected_count >= 15,
                "rare_topic": baseline.share < 0.1,
                # One uncorrected test that is told the topic and the slice.
                "oracle": compute_p_value(sample, baseline) < 0.05,
                "claimed": product.has_rise,
                "right_topic": bool(rise) and rise.topic == topic,
                "right_both": bool(rise) and (rise.topic, named_slice) == (topic, expected_slice),
                "wrong_topic": bool(rise) and rise.topic != topic,
                "wrong_slice": bool(named_slice) and named_slice != expected_slice,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", type=Path)
    parser.add_argument("exports", type=Path, nargs="+")
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--weeks", type=int, default=20)
    parser.add_argument("--cache", type=Path, default=Path(gettempdir()) / "report_regressions")
    arguments = parser.parse_args()
    generator, records = random.Random(arguments.seed), []
    with open_temporary_database() as database, Client(database.settings) as client:
        pools = load_complaint_pools(client, arguments)
        for path in arguments.exports:
            texts = read_shuffled_reviews(path)["review"][:SAMPLE_SIZE].tolist()
            reviews = predict_reviews(client, texts, arguments.cache)
            for volume in WEEKLY_VOLUMES:
                records += run_trials(
                    database, generator, path.stem, reviews, pools, volume, arguments.weeks
                )

    trials = pd.DataFrame(records)
    shuffled, planted = trials.query("added == 0"), trials.query("added > 0")
    print(f"A change was claimed in {shuffled['claimed'].sum()} of {len(shuffled)} shuffled weeks.")
    measures = [
        "recall",
        "oracle",
        "claimed",
        "right_topic",
        "right_both",
        "wrong_topic",
        "wrong_slice",
    ]
    planted = planted.astype(dict.fromkeys(measures, float))
    print(f"{len(planted)} planted regressions, {planted['has_slice'].sum()} of them in a slice.")
    print(planted.groupby("has_slice")[measures].mean().round(3).to_string())
    planted = planted.query("has_slice == True")
    for columns in (
        ["volume", "added"],
        ["rare_topic"],
        ["rare_topic", "detected_15"],
        ["export"],
        ["topic"],
    ):
        groups = planted.groupby(columns)
        print(groups[measures].mean().round(2).assign(trials=groups.size()).to_string())


if __name__ == "__main__":
    main()
