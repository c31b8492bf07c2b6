from helpers.support import execute_sql, ingest_file, write_csv
from nightscore.tasks.ingest.lookahead import has_rows_to_validate


def test_each_kind_of_input_is_predicted_until_loaded(
    client, database, run_recurring_jobs, tmp_path
):
    exports = tmp_path / "exports"
    exports.mkdir()
    client.add_source("shop", write_csv(exports / "a.csv", "id,review", [("a", "Fine")]).parent)
    for add_input in (
        lambda: None,
        lambda: write_csv(exports / "a.csv", "id,review", [("b", "Poor")]),
        lambda: write_csv(database.settings.inbox / "a.csv", "id,review", [("c", "Good")]),
        lambda: execute_sql(database, "INSERT INTO incoming (text) VALUES ('Fair')"),
    ):
        add_input()
        assert has_rows_to_validate(database)
        assert run_recurring_jobs().new == 1
        assert not has_rows_to_validate(database)


def test_paths_are_predicted_without_being_read(database, tmp_path):
    path = write_csv(tmp_path / "a.csv", "id,review", [("a", "Fine")])
    assert has_rows_to_validate(database, [str(path)])
    ingest_file(database, path)
    assert not has_rows_to_validate(database, [str(path)])
    assert not has_rows_to_validate(database, [str(tmp_path / "missing.csv")])
