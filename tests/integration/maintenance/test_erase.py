import json
import subprocess
from uuid import UUID

import pytest

from helpers.support import (
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    score_reviews,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore.errors import InputError
from nightscore.sql.embedded.server import EmbeddedServer
from nightscore.tasks.ingest import inbox
from nightscore.tasks.ingest.jobs import list_recurring_jobs
from nightscore.tasks.ingest.options import LoadContext
from nightscore.tasks.maintenance.undo import undo_load

HEADER = "id,author,product,review"


def dump_database(database):
    program = EmbeddedServer(database.settings.home).get_program_path("pg_dump")
    url = database.settings.database_url.get_secret_value()
    command = [program, "--exclude-table-data=nightscore.model_files", url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_erased_author_is_absent_from_dump_and_not_reloaded(
    database, cli, model, tmp_path, monkeypatch
):
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECONDS", 0)
    other_rows = [(f"o{n}", "bob", "Kettle", "Fine") for n in range(6)]
    author_rows = [
        ("zq-1", "zq-ann", "zq-product", "zq first words"),
        ("zq-2", "zq-ann", "p" * 600, "zq rejected words"),
        ("o0", "zq-ann", "Kettle", "zq words under the id of another"),
    ]
    inbox_path = write_csv(database.settings.inbox / "a.csv", HEADER, other_rows + author_rows)
    with inbox_path.open("a") as file:
        file.write("zq-3,zq-ann,Kettle,zq malformed,and,too,many\r\n")
    list_recurring_jobs(LoadContext(database))[0].run()
    edit = write_csv(tmp_path / "b.csv", HEADER, [("zq-1", "zq-ann", "zq-product", "zq edited")])
    edit_load = ingest_file(database, edit).loads[0].load
    execute_sql(database, "INSERT INTO incoming (author, text) VALUES ('zq-ann', 'zq staged')")
    score_reviews(database, model)
    assert all(
        f"zq {word}" in dump_database(database) for word in ("first", "rejected", "malformed")
    )

    result = json.loads(cli("erase", "--author", "zq-ann", "--json").out)
    assert (result["erased"], result["rejects"]) == (1, 3)
    assert result["inbox_files"] == [str(inbox_path)]
    assert "zq" not in dump_database(database)
    assert_daily_totals_are_exact(database)

    extended_path = tmp_path / "extended.csv"
    extended_path.write_bytes(inbox_path.read_bytes() + b"o9,bob,Kettle,New\r\n")
    assert get_nonzero_counts(ingest_file(database, extended_path)) == {"new": 1, "unchanged": 10}
    assert get_nonzero_counts(ingest_file(database, inbox_path)) == {"unchanged": 10}
    undo_load(database, edit_load)
    assert "zq" not in dump_database(database)
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [7]


def test_ids_from_file_require_source_if_ambiguous(database, cli, tmp_path):
    path = write_csv(tmp_path / "a.csv", "id,review", [("007", "A"), ("7", "B"), ("8", "C")])
    ingest_file(database, path, source="shop")
    ingest_file(database, path, source="app")
    ids_path = tmp_path / "ids.txt"
    ids_path.write_text("007\r\n\r\n8 \r\n", encoding="utf-16")
    assert "--source" in cli("erase", "--ids-from", ids_path, status=2).err
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [6]
    assert "Erased 2 reviews" in cli("erase", "--ids-from", ids_path, "--source", "shop").out
    assert fetch_column(database, "SELECT external_id FROM reviews WHERE source = 'shop'") == ["7"]


def test_review_without_external_id_is_erased_by_review_id(database, cli, tmp_path):
    rows = [("Great!", "2026-03-01")] * 2
    ingest_file(database, write_csv(tmp_path / "a.csv", "review,date", rows))
    cli("erase", "--review-id", fetch_column(database, "SELECT min(id) FROM reviews")[0])
    later_path = write_csv(tmp_path / "b.csv", "review,date", [*rows, ("Poor", "2026-03-02")])
    assert get_nonzero_counts(ingest_file(database, later_path)) == {"new": 1, "unchanged": 2}
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [2]


def test_erase_without_criteria_is_rejected(cli):
    assert "--author" in cli("erase", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"authors": [""]}, "--author received a blank"),
        ({"ids": [" "]}, "--id received a blank"),
        ({"ids": "12"}, "`ids`"),
        ({"authors": [None]}, "`authors`"),
    ],
)
def test_invalid_criteria_erase_nothing(database, client, tmp_path, arguments, message):
    rows = [(index, "ann", "Kettle", "Fine") for index in range(9)]
    malformed_row = ("9", "", "Kettle", "Has", "too", "many", "cells")
    ingest_file(database, write_csv(tmp_path / "a.csv", HEADER, [*rows, malformed_row]))
    with pytest.raises(InputError, match=message):
        client.erase(**arguments)
    query = "SELECT (SELECT count(*) FROM reviews), (SELECT count(*) FROM rejects)"
    assert execute_sql(database, query) == [(9, 1)]


LONG_TEXT = (
    'Le café était froid, et le "service" très lent.\nJe ne reviendrai jamais dans ce restaurant.'
)


def write_json_lines(path, records, *malformed_lines):
    other_records = [
        {"id": f"o{index}", "author": "bob", "product_id": "p", "text": f"Fine {index}"}
        for index in range(12)
    ]
    path.write_text("\n".join([*map(json.dumps, other_records + records), *malformed_lines]))
    return path


def test_id_matches_only_the_id_of_an_unparsed_reject(database, client, tmp_path):
    kept_lines = [
        '{"id": 8, "product_id": 7, "text": "Cut',
        '{"user": {"id": 7}, "id": 9, "text": "Cut',
        '{"id": 77, "text": "It has \\"id\\": 7, in it',
    ]
    lines = [*kept_lines, '{"user": {"id": 1}, "id":"7", "text": "Cut']
    ingest_file(database, write_json_lines(tmp_path / "a.jsonl", [{"id": 7, "text": "A"}], *lines))
    result = client.erase(ids=["7"])
    assert (result.erased, result.rejects) == (1, 1)
    assert fetch_column(database, "SELECT raw FROM rejects ORDER BY line") == kept_lines


def test_long_id_list_matches_unparsed_rejects(database, client, tmp_path):
    ids = [str(UUID(int=index)) for index in range(5000)]
    lines = [f'{{"id": "{ids[-1]}", "text": "Cut', '{"id": "kept", "text": "Cut']
    ingest_file(database, write_json_lines(tmp_path / "a.jsonl", [], *lines))
    result = client.erase(ids=ids)
    assert (result.rejects, result.unmatched) == (1, 4999)
    assert fetch_column(database, "SELECT raw FROM rejects") == lines[1:]


def test_escaped_text_is_erased_from_rejects_and_not_reloaded(database, client, tmp_path):
    record = {"id": "a", "author": "Zoë", "text": LONG_TEXT}
    escaped_line = json.dumps({"text": LONG_TEXT})[:-1]
    ingest_file(database, write_json_lines(tmp_path / "a.jsonl", [record], escaped_line))
    assert client.erase(ids=["a"]).rejects == 1

    lines = [f"{escaped_line}, oops", json.dumps(record)[:45], '{"id": "kept", "text": "Cut']
    assert ingest_file(database, write_json_lines(tmp_path / "b.jsonl", [], *lines)).rejected == 1
    rows = [(f"c{index}", "Fine") for index in range(9)] + [("z", LONG_TEXT, "extra", "cells")]
    assert ingest_file(database, write_csv(tmp_path / "c.csv", "id,review", rows)).rejected == 0
    assert fetch_column(database, "SELECT raw FROM rejects") == lines[2:]


def test_review_without_id_does_not_return_with_another_product(database, client, tmp_path):
    header = "author,date,product,review"
    rows = [("ann", "2026-03-01", "Poor"), ("", "2026-03-01", LONG_TEXT)]
    path = write_csv(tmp_path / "a.csv", header, [(a, d, "Kettle", text) for a, d, text in rows])
    ingest_file(database, path)
    client.erase(review_ids=fetch_column(database, "SELECT id FROM reviews"))
    rows += [("bob", "2026-03-01", "Poor"), ("ann", "2026-03-02", "Poor")]
    path = write_csv(tmp_path / "b.csv", header, [(a, d, "Boiler", text) for a, d, text in rows])
    assert get_nonzero_counts(ingest_file(database, path)) == {"new": 2, "unchanged": 2}


def test_author_matches_without_regard_to_case(database, client, tmp_path):
    authors = ["Ann", "ANN", "Anne", "Émile STRASSE", "E\u0301mile Straße", "ΟΔΥΣΣΕΥΣ", "Emile"]
    rows = [(index, author, "Kettle", "Fine") for index, author in enumerate(authors)]
    ingest_file(database, write_csv(tmp_path / "a.csv", HEADER, rows))
    assert client.erase(authors=["ann", "émile strasse", "οδυσσευς"]).erased == 5
    assert fetch_column(database, "SELECT author FROM reviews ORDER BY id") == ["Anne", "Emile"]


def test_dry_run_deletes_nothing_and_only_unknown_names_fail(database, cli, tmp_path):
    rows = [(1, "ann", "Kettle", "Fine"), (2, "bob", "Kettle", "Poor")]
    ingest_file(database, write_csv(tmp_path / "a.csv", HEADER, rows))
    assert "Would erase 1 review" in cli("erase", "--author", "ann", "--dry-run").out
    assert fetch_column(database, "SELECT count(*) FROM reviews") == [2]
    output = cli("erase", "--author", "ann").out
    assert "Erased 1 review" in output and "write-ahead log" in output
    assert "Erased 0 reviews" in cli("erase", "--author", "ANN").out
    assert "Erased 0 reviews" in cli("erase", "--id", 1).out
    for arguments in (["--author", "anne"], ["--id", 3], ["--author", "ann", "--source", "app"]):
        assert "Nothing matches" in cli("erase", *arguments, status=2).err


def test_unparsed_csv_row_is_matched_by_its_id_and_author_columns(database, client, tmp_path):
    header = "product_id,id,author,review"
    rows = [("p", index, "bob", f"Fine {index}") for index in range(10, 20)]
    malformed_rows = [
        (7, 8, "cat", "Poor", "ann"),
        (8, 7, "dan", "A", "b"),
        (8, 9, "ann", "C", "d"),
    ]
    ingest_file(database, write_csv(tmp_path / "a.csv", header, rows + malformed_rows))
    assert client.erase(ids=["7"], authors=["ann"]).rejects == 2
    assert fetch_column(database, "SELECT raw FROM rejects") == ["7,8,cat,Poor,ann"]
    path = write_csv(tmp_path / "b.csv", header, [row[:4] for row in malformed_rows])
    assert get_nonzero_counts(ingest_file(database, path)) == {"new": 1, "unchanged": 2}


def test_erased_review_does_not_return_from_earlier_export(database, client, tmp_path):
    rows = [("Ann Lee", "2024-03-01", "It leaked"), ("Bo Ray", "2024-03-02", "It works")]
    ingest_file(database, write_csv(tmp_path / "a.csv", "author,date,review", rows))
    client.export(tmp_path / "export.csv")
    client.erase(authors=["Ann Lee"])
    assert get_nonzero_counts(ingest_file(database, tmp_path / "export.csv")) == {"unchanged": 2}
