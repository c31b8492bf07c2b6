"""Measures drift detection: 30 nights of one shuffled export, then one night of another.

    python benchmarks/health_nights.py BASELINE DRIFTED...

Each DRIFTED is an export of another domain or language, and is tested in a separate source. Only
the last night should raise a finding.
"""

import argparse
from datetime import date, timedelta
from pathlib import Path

from harness import open_temporary_database, read_shuffled_reviews

from helpers.support import ingest_file, score_reviews
from nightscore.tasks.monitoring.health import check_health
from nightscore.tasks.scoring.model_client import ModelProcess

NIGHT_COUNT = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("drifted", type=Path, nargs="+")
    arguments = parser.parse_args()
    baseline = read_shuffled_reviews(arguments.baseline)
    night_size = len(baseline) // NIGHT_COUNT

    with open_temporary_database() as database, ModelProcess("auto") as model:

        def run_night(offset, source, reviews):
            path, day = database.settings.home / "night.csv", date(2026, 1, 1) + timedelta(offset)
            reviews.assign(date=day).to_csv(path, index=False)
            ingest_file(database, path, source)
            score_reviews(database, model)
            return [finding for finding in check_health(database, 0) if finding.source == source]

        for seed, drifted_path in enumerate(arguments.drifted):
            shuffled = baseline.sample(frac=1, random_state=seed)
            false_positives = {
                finding.key: finding.message
                for offset in range(NIGHT_COUNT)
                for finding in run_night(
                    offset, drifted_path.stem, shuffled[offset * night_size :][:night_size]
                )
            }
            print(
                f"{NIGHT_COUNT} nights of {night_size}: {len(false_positives)} findings",
                *false_positives.values(),
            )
            for finding in run_night(
                NIGHT_COUNT, drifted_path.stem, read_shuffled_reviews(drifted_path)[:night_size]
            ):
                print(f"  after the change: {finding.message}")


if __name__ == "__main__":
    main()
