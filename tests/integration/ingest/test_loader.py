from helpers.support import fetch_column, get_nonzero_counts, ingest_file, write_csv
from nightscore.sources.connectors.file import FileSource
from nightscore.sql.transaction import Lock


def test_extraction_does_not_hold_loading_lock(database, after_first_extract, tmp_path):
    lock_results = []

    def try_loading_lock():
        with database.transaction() as transaction:
            lock_results.append(transaction.try_acquire_lock(Lock.LOADING))

    after_first_extract(FileSource, try_loading_lock)
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [("a", "Fine")]))
    assert lock_results == [True]


def test_layout_stored_during_extraction_is_applied(database, after_first_extract, tmp_path):
    header = "id,review,words"
    flagged = write_csv(tmp_path / "a.csv", header, [("a", "ignored", "Fine")])
    after_first_extract(FileSource, lambda: ingest_file(database, flagged, text="words"))
    ingest_file(database, write_csv(tmp_path / "b.csv", header, [("b", "ignored", "Poor")]))
    texts = fetch_column(database, "SELECT text FROM review_scores ORDER BY review_id")
    assert texts == ["Fine", "Poor"]


def test_concurrent_loads_of_same_file_are_one_load(database, after_first_extract, tmp_path):
    path = write_csv(tmp_path / "a.csv", "review", [["Great!"], ["Great!"]])
    after_first_extract(FileSource, lambda: ingest_file(database, path))
    assert get_nonzero_counts(ingest_file(database, path)) == {"unchanged": 2}
    assert fetch_column(database, "SELECT new FROM loads") == [2]


def test_identical_file_is_not_extracted_again(database, monkeypatch, tmp_path):
    path = write_csv(tmp_path / "a.csv", "id,review", [("a", "Fine")])
    ingest_file(database, path)
    monkeypatch.delattr(FileSource, "extract")
    assert get_nonzero_counts(ingest_file(database, path)) == {"unchanged": 1}


def test_columns_are_described_only_on_first_load(database, tmp_path):
    path = write_csv(tmp_path / "a.csv", "id,review", [("a", "Fine")])
    [note] = ingest_file(database, path).loads[0].notes
    assert "review" in note
    assert ingest_file(database, path).loads[0].notes == []
