"""Test data generators, SQL helpers and command runners."""

import csv
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from nightscore.api.ingest import ingest_inputs
from nightscore.sources.options import ReadOptions
from nightscore.tasks.ingest.options import LoadOptions
from nightscore.tasks.runs import record_run
from nightscore.tasks.scoring.pending import get_run_outcomes, score_pending

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "data" / "cases"
EXAMPLE = ROOT / "examples" / "reviews.csv"
COMMAND = str(Path(sys.executable).with_name("nightscore"))
COUNTS = ("read", "new", "updated", "unchanged", "rejected")
PUBLIC_TABLES = {
    *("scores", "review_scores", "daily_sentiment", "runs", "rejects"),
    *("review_topics", "daily_topics"),
    *("model_versions", "model_deployments", "model_health"),
}


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def ingest_file(database, path, source="default", overwrite=False, **reading):
    options = LoadOptions(source=source, overwrite=overwrite, reading=ReadOptions(**reading))
    result = ingest_inputs(database, [str(path)], options).ingest
    assert result.read == sum(get_nonzero_counts(result).values())
    return result


def get_nonzero_counts(result):
    """Return the nonzero row counts of a result, except `read`."""
    return {name: count for name in COUNTS[1:] if (count := getattr(result, name))}


def score_reviews(database, model):
    with record_run(database, "score") as run:
        score_pending(database, model, run.id)
    return get_run_outcomes(database, run.id)


def execute_sql(database, statement):
    """Run SQL, and return its rows as tuples."""
    with database.transaction() as transaction, transaction.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description is not None else None


def fetch_column(database, statement):
    return [row[0] for row in execute_sql(database, statement)]


def build_environment(home, database=None, **settings):
    """Return a process environment with only this home, database and settings configured."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("NIGHTSCORE_", "PREFECT_"))}
    env["NIGHTSCORE_HOME"] = str(home)
    if database:
        env["NIGHTSCORE_DATABASE_URL"] = database.settings.database_url.get_secret_value()
    return env | {f"NIGHTSCORE_{name.upper()}": str(value) for name, value in settings.items()}


def run_command(env, *arguments, status=0, **options):
    """Run the installed command in a subprocess, and assert its exit `status`."""
    process = subprocess.run(
        [COMMAND, *map(str, arguments)], env=env, capture_output=True, text=True, **options
    )
    assert process.returncode == status, process.stderr
    assert "Traceback" not in process.stderr
    return process


def run_json_command(env, *arguments):
    return json.loads(run_command(env, *arguments, "--json").stdout)


def wait_until(condition, timeout_seconds=180, interval_seconds=0.05):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out after {timeout_seconds} s."
        time.sleep(interval_seconds)
    return result


def generate_jargon_reviews(count, seed=0):
    """Yield (text, is_positive) with invented words, which a model can learn only by training."""
    generator = random.Random(seed)
    jargon = {True: ["zorped", "glimmed", "snarfed"], False: ["blatted", "krunked", "fwumped"]}
    nouns = ["valve", "pump", "gasket", "boiler", "hose", "filter", "nozzle", "tank", "fan"]
    days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
    for index in range(count):
        positive = generator.random() < 0.5
        yield (
            f"The {generator.choice(nouns)} from order {seed}{index} was "
            f"{generator.choice(jargon[positive])} when we fitted it on {generator.choice(days)}.",
            positive,
        )


def generate_plain_reviews(count, seed=0):
    """Yield (text, is_positive) that any sentiment model classifies correctly."""
    generator = random.Random(seed)
    phrases = {
        True: ["Excellent, I love it", "Wonderful and highly recommended", "Perfect, a joy to use"],
        False: ["Terrible, I hate it", "Awful, a waste of money", "Useless junk, the worst ever"],
    }
    for index in range(count):
        positive = generator.random() < 0.5
        yield f"{generator.choice(phrases[positive])}. This was order {seed}{index}.", positive


def write_labelled_csv(path, reviews):
    rows = [
        (f"{path.stem}-{index}", text, "positive" if positive else "negative")
        for index, (text, positive) in enumerate(reviews)
    ]
    return write_csv(path, "id,review,label", rows)
