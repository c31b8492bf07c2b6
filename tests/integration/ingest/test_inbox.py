import errno
import os
import time
from types import SimpleNamespace

import pytest

from helpers.support import (
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.sources.connectors.file import FileSource
from nightscore.tasks.ingest import inbox, open_files


def test_inbox_file_loads_once_into_source_of_its_directory(database, run_recurring_jobs):
    directory = database.settings.inbox
    (directory / "shop").mkdir()
    write_csv(directory / "a.csv", "id,review", [("a", "Fine")])
    write_csv(directory / "shop" / "b.csv", "id,review", [("a", "Poor")])
    write_csv(directory / "c.csv.part", "id,review", [("c", "Half")])
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 2}
    assert fetch_column(database, "SELECT source FROM reviews ORDER BY 1") == ["default", "shop"]
    assert inbox.list_inbox(database).files == []

    write_csv(directory / "a.csv", "id,review", [("a", "Fine"), ("b", "More")])
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1, "unchanged": 1}


def test_unreadable_file_is_reported_until_loaded_explicitly(database, run_recurring_jobs):
    path = write_csv(database.settings.inbox / "a.csv", "width,height", [(11, 12), (13, 14)])
    write_csv(database.settings.inbox / "b.csv", "id,review", [("b", "Fine")])
    result = run_recurring_jobs()
    assert get_nonzero_counts(result) == {"new": 1}
    assert "--text" in result.loads[0].problem
    assert str(path) not in result.loads[0].problem
    assert run_recurring_jobs().loads[0].problem
    ingest_file(database, path, text="height")
    assert run_recurring_jobs().loads == []


def test_open_or_growing_file_is_skipped(database, run_recurring_jobs, monkeypatch):
    path = database.settings.inbox / "a.csv"
    with path.open("w") as file:
        file.write("review\nHalf a rev")
        file.flush()
        assert inbox.list_inbox(database).files == []

    def write_during_sleep(seconds):
        path.write_text("review\nHalf a review, and the rest\n")

    with monkeypatch.context() as patch:
        patch.setattr(inbox, "time", SimpleNamespace(time=time.time, sleep=write_during_sleep))
        assert inbox.list_inbox(database).files == []
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1}


def test_file_modified_during_extraction_is_not_stored(
    database, run_recurring_jobs, after_first_extract
):
    path = write_csv(database.settings.inbox / "a.csv", "review", [["Half a rev"]])
    after_first_extract(FileSource, lambda: write_csv(path, "review", [["Half a review"]]))
    assert "changed while it was read" in run_recurring_jobs().loads[0].problem
    run_recurring_jobs()
    assert fetch_column(database, "SELECT text FROM review_scores") == ["Half a review"]


def test_imdb_directories_keep_their_labels(database, run_recurring_jobs):
    for name in ("pos/0_9.txt", "neg/0_2.txt"):
        path = database.settings.inbox / "films" / name
        path.parent.mkdir(parents=True)
        path.write_text(f"A review in {name}")
    assert get_nonzero_counts(run_recurring_jobs()) == {"new": 2}
    actual = execute_sql(database, "SELECT source, label FROM review_scores ORDER BY 2")
    assert actual == [("films", "negative"), ("films", "positive")]
    assert inbox.list_inbox(database).files == []


def test_undone_file_is_not_reloaded(database, client, run_recurring_jobs):
    path = write_csv(database.settings.inbox / "a.csv", "id,review", [("a", "Fine")])
    client.undo(run_recurring_jobs().loads[0].load)
    os.utime(path, (time.time() - 60,) * 2)
    assert get_nonzero_counts(run_recurring_jobs()) == {}


def test_unreadable_entries_are_reported_and_others_load(database, run_recurring_jobs, monkeypatch):
    directory, original_scandir = database.settings.inbox, os.scandir

    def deny_private(path):
        # Permission bits would not apply to root.
        if str(path).endswith("private"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return original_scandir(path)

    (directory / "private").mkdir()
    (directory / "loop.csv").symlink_to("loop.csv")
    write_csv(directory / "z.csv", "id,review", [("a", "Fine")])
    monkeypatch.setattr(os, "scandir", deny_private)
    result = run_recurring_jobs()
    assert get_nonzero_counts(result) == {"new": 1}
    assert [(load.name, load.source) for load in result.loads if load.problem] == [
        (str(directory / "loop.csv"), "default"),
        (str(directory / "private"), "private"),
    ]


@pytest.mark.parametrize("has_leases", [True, False])
def test_open_file_behind_symlink_is_skipped(
    database, run_recurring_jobs, tmp_path, monkeypatch, has_leases
):
    if not has_leases:
        monkeypatch.setattr(open_files, "_probe_with_lease", lambda path: None)
    database.settings.inbox.rename(tmp_path / "drop")
    database.settings.inbox.symlink_to(tmp_path / "drop")
    with (tmp_path / "drop" / "a.csv").open("w") as file:
        print("review\nHalf a rev", file=file, end="", flush=True)
        assert run_recurring_jobs().loads == []
    assert run_recurring_jobs().new == 1


def test_unfinished_line_of_invisible_writer_waits(database, run_recurring_jobs, monkeypatch):
    monkeypatch.setattr(open_files, "_probe_with_lease", lambda path: None)
    monkeypatch.setattr(open_files, "_is_own_file", lambda path: False)
    path = database.settings.inbox / "a.csv"
    path.write_text("review\nNo final line break")
    write_csv(database.settings.inbox / "b.csv", "review", [["Complete"]])
    waiting, loaded = run_recurring_jobs().loads
    assert (waiting.read, waiting.problem, loaded.new) == (0, None, 1)
    assert "may still be writing" in waiting.notes[0]
    os.utime(path, (time.time() - 601,) * 2)
    assert run_recurring_jobs().new == 1


@pytest.mark.parametrize(
    "content",
    [
        "review\nGreat!\nGreat!\nNot ba|d at all\nLast\n",
        "review\nGreat!\nGreat!\n|Not bad at all\nLast\n",
        'review\nGreat!\nGreat!\n"Not ba|d at all"\nLast\n',
        "author,review\nAnn,Great!\nBob,Great!\nCy,Not| ba|d at all\nDi,Last\n",
        "id,review,author\n1,Great!,Ann\n2,Great!,Bob\n3,Not bad at all,C|yrus\n4,Last,Di\n",
    ],
)
def test_cut_review_is_replaced_when_file_grows(database, run_recurring_jobs, content):
    for part in content.split("|"):
        with (database.settings.inbox / "a.csv").open("a") as file:
            file.write(part)
        run_recurring_jobs()
    texts = fetch_column(database, "SELECT text FROM review_scores ORDER BY 1")
    assert texts == ["Great!", "Great!", "Last", "Not bad at all"]
    assert execute_sql(database, "TABLE rejects") == []
    assert_daily_totals_are_exact(database)


def test_replaced_file_keeps_its_earlier_reviews(database, run_recurring_jobs):
    for rows in ([["Monday"]], [["Tuesday"], ["Tuesday too"]]):
        write_csv(database.settings.inbox / "a.csv", "review", rows)
        run_recurring_jobs()
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [3]


def test_cut_review_is_replaced_after_crash(database, run_recurring_jobs, monkeypatch):
    def load_and_crash(*arguments):
        original_load(*arguments)
        raise KeyboardInterrupt

    original_load = inbox.load_source
    for content in ("review\nHalf a rev", "review\nHalf a review\n"):
        (database.settings.inbox / "a.csv").write_text(content)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(inbox, "load_source", load_and_crash)
            run_recurring_jobs()
    run_recurring_jobs()
    assert fetch_column(database, "SELECT text FROM review_scores") == ["Half a review"]


def append_text(path, text):
    with path.open("a") as file:
        file.write(text)


def test_appending_keeps_identity_and_day_of_short_undated_reviews(database, run_recurring_jobs):
    path = database.settings.inbox / "a.csv"
    append_text(path, "review\nGreat!\nPoor\n")
    run_recurring_jobs()
    query = "SELECT review_id, day, text FROM review_scores ORDER BY 1"
    first_reviews = execute_sql(database, query)
    for stored_count in (2, 3):
        append_text(path, "Great!\n")
        assert get_nonzero_counts(run_recurring_jobs()) == {"new": 1, "unchanged": stored_count}
    assert execute_sql(database, query)[:2] == first_reviews
    assert get_nonzero_counts(ingest_file(database, path, text="review")) == {"unchanged": 4}


def test_appending_does_not_restore_erased_short_review(database, client, run_recurring_jobs):
    path = database.settings.inbox / "a.csv"
    append_text(path, "review\nAsk Bob\nPoor\n")
    run_recurring_jobs()
    client.erase(review_ids=fetch_column(database, "SELECT min(id) FROM reviews"))
    append_text(path, "Fine\n")
    run_recurring_jobs()
    assert fetch_column(database, "SELECT text FROM review_scores ORDER BY 1") == ["Fine", "Poor"]


def test_files_with_equal_prefix_keep_their_own_short_reviews(database, run_recurring_jobs):
    for name in ("monday", "tuesday"):
        for text in ("review\nGreat!\n", f"Poor\nBought on {name}\n"):
            append_text(database.settings.inbox / f"{name}.csv", text)
            run_recurring_jobs()
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [6]


def test_appending_keeps_constants_of_explicit_load(database, run_recurring_jobs):
    path = write_csv(database.settings.inbox / "a.csv", "id,review", [("a", "Fine"), ("b", "Poor")])
    ingest_file(database, path, constant={"product": "Kettle"})
    run_recurring_jobs()
    append_text(path, "c,More\r\n")
    run_recurring_jobs()
    query = "SELECT product FROM reviews WHERE external_id <> 'c'"
    assert fetch_column(database, query) == ["Kettle", "Kettle"]
