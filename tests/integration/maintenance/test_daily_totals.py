"""The daily views equal a recount after any sequence of operations."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest

from helpers.support import execute_sql, fetch_column, ingest_file, wait_until, write_csv
from helpers.totals import assert_daily_totals_are_exact
from nightscore.errors import InputError
from nightscore.sentiment import Tone
from nightscore.sql.database import open_database
from nightscore.sql.transaction import Lock
from nightscore.tasks.maintenance.corrections import Correction, correct_review, delete_corrections
from nightscore.tasks.maintenance.time_zone import apply_time_zone
from nightscore.tasks.maintenance.vacuum import run_table_maintenance

TOPICS = ("price", "support", "battery")
# Writes random outputs as a scoring batch does, for new and for already scored reviews.
SCORE_BATCH = """
    SELECT setseed({seed});
    CREATE TEMP TABLE batch ON COMMIT DROP AS
    SELECT id FROM reviews WHERE has_text AND id % 2 = {parity} AND random() < 0.7;
    DELETE FROM scores WHERE review_id IN (TABLE batch);
    INSERT INTO scores (
        review_id, probability, run_id, model_version, words, unknown_share, uncertain, sentiment,
        tone
    )
    SELECT id, random(), 1, 1, 5, 0, random() < 0.2,
           ('{{positive,negative}}'::text[])[1 + floor(random() * 2)],
           ('{{positive,negative,neutral,mixed,NULL}}'::text[])[1 + floor(random() * 5)]
    FROM batch;
    INSERT INTO review_topics (review_id, probability, topic, sentiment, passage)
    SELECT id, 0.9, topic, sentiment, 'passage'
    FROM batch, unnest('{{price,support,battery}}'::text[]) AS topic,
         unnest('{{positive,negative}}'::text[]) AS sentiment
    WHERE random() + 0 * id * length(topic || sentiment) < 0.4"""


class RandomOperations:
    def __init__(self, client, directory, seed):
        self.client, self.database, self.directory = client, client.database, directory
        self.random = random.Random(seed)

    def choose_review_id(self):
        return self.random.choice(fetch_column(self.database, "SELECT id FROM reviews") or [0])

    def load_reviews(self):
        choose = self.random.choice
        rows = [
            (
                f"r{index}",
                choose(["Love it", "Hate it"]),
                choose(["", "", "The kettle boils.", "The kettle leaks."]),
                ["kettle", "toaster", ""][index % 3],
                f"2025-03-{self.random.randint(13, 15)}T{choose(['01', '23'])}:00:00Z",
                self.random.randint(1, 5),
            )
            for index in self.random.sample(range(14), 8)
        ]
        path = self.directory / f"{self.random.random()}.csv"
        write_csv(path, "id,title,review,product,date,rating", rows)
        ingest_file(self.database, path, source=choose(["shop", "shop", "app"]), overwrite=True)

    def score_reviews(self, parity=None):
        parity = self.random.randrange(2) if parity is None else parity
        with self.database.transaction() as transaction, transaction.cursor() as cursor:
            transaction.acquire_lock(Lock.SCORING, shared=True)
            cursor.execute(SCORE_BATCH.format(seed=self.random.random(), parity=parity))

    def correct_reviews(self):
        for _ in range(4):
            complaints, praise = (
                frozenset(self.random.sample(TOPICS, self.random.randrange(3))) for _ in range(2)
            )
            correction = Correction(
                self.random.choice([*Tone, None]), complaints, self.random.choice([praise, None])
            )
            with suppress(InputError):
                correct_review(self.database, self.choose_review_id(), correction)

    def delete_corrections(self):
        delete_corrections(self.database, self.choose_review_id())

    def undo_load(self):
        if load_ids := fetch_column(self.database, "SELECT id FROM loads"):
            self.client.undo(self.random.choice(load_ids))

    def erase_review(self):
        if review_id := self.choose_review_id():
            self.client.erase(review_ids=[review_id])

    def clear_day(self):
        with self.database.transaction() as transaction, transaction.cursor() as cursor:
            transaction.acquire_lock(Lock.SCORING)
            cursor.execute(
                f"UPDATE reviews SET day = NULL WHERE id % 5 = {self.random.randrange(5)}"
            )

    def change_time_zone(self):
        time_zone = ZoneInfo(self.random.choice(["Asia/Tokyo", "America/Denver", "UTC"]))
        settings = self.database.settings.model_copy(update={"time_zone": time_zone})
        with open_database(settings) as database:
            apply_time_zone(database)

    def run_maintenance(self):
        run_table_maintenance(self.database)


@pytest.mark.parametrize("seed", range(2))
def test_totals_equal_recount_after_each_random_operation(client, tmp_path, seed):
    operations = RandomOperations(client, tmp_path, seed)
    names = ["load_reviews", "score_reviews", "correct_reviews"] * 4 + [
        *("delete_corrections", "undo_load", "erase_review", "clear_day"),
        *("change_time_zone", "run_maintenance"),
    ]
    topic_row_counts = []
    for name in ["load_reviews", *operations.random.sample(names * 3, len(names) * 3)]:
        getattr(operations, name)()
        assert_daily_totals_are_exact(client.database)
        topic_row_counts += fetch_column(client.database, "SELECT count(*) FROM daily_topics")
    assert max(topic_row_counts) > 10


def test_totals_equal_recount_after_concurrent_operations(client, tmp_path):
    RandomOperations(client, tmp_path, 0).load_reviews()
    jobs = [
        ("score_reviews", (0,), 15),
        ("score_reviews", (1,), 15),
        ("correct_reviews", (), 8),
        ("correct_reviews", (), 8),
        ("load_reviews", (), 3),
    ]

    def repeat_operation(seed):
        name, arguments, repeat_count = jobs[seed]
        operation = getattr(RandomOperations(client, tmp_path, seed + 1), name)
        for _ in range(repeat_count):
            operation(*arguments)

    with ThreadPoolExecutor(len(jobs)) as executor:
        list(executor.map(repeat_operation, range(len(jobs))))
    assert_daily_totals_are_exact(client.database)


def test_correction_waits_for_an_uncommitted_score(database, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [("a", "The kettle leaks.")]))
    [review_id] = fetch_column(database, "SELECT id FROM reviews")
    correction = Correction(Tone.NEGATIVE, frozenset({"quality"}), frozenset())
    thread = threading.Thread(target=correct_review, args=(database, review_id, correction))
    with database.transaction() as transaction, transaction.cursor() as cursor:
        cursor.execute(
            f"""INSERT INTO scores VALUES ({review_id}, 0.9, now(), 1, 1, 3, 0, false, 'positive');
            INSERT INTO review_topics VALUES ({review_id}, 0.9, 'price', 'positive', 'leaks')"""
        )
        thread.start()
        wait_until(
            lambda: (
                not thread.is_alive()
                or fetch_column(database, "SELECT pid FROM pg_locks WHERE NOT granted")
            )
        )
    thread.join()
    assert execute_sql(
        database, "SELECT scored, positive, negative, tone_negative FROM daily_sentiment"
    ) == [(1, 0, 1, 1)]
    assert execute_sql(database, "SELECT topic, mentions, negative FROM daily_topics") == [
        ("quality", 1, 1)
    ]
    assert fetch_column(database, "SELECT sentiment FROM scores") == ["positive"]
