"""A schema-0005 database keeps its data and its behaviour through every migration."""

import csv
from collections import Counter

import pytest

from helpers.released_formats import PUBLIC_RELATIONS

# Migrations may recompute these. The re-import and correction tests cover what depends on them.
DERIVED_COLUMNS = ("split_hash", "text_hash")
INPUT_SOURCES = {
    "shop.csv": "shop",
    "edits.csv": "shop",
    "unscored.csv": "shop",
    "no_ids.csv": "forum",
    "saved/survey.csv": "survey",
    "home/inbox/app/reviews.csv": "app",
}


def migrate_database(installation):
    installation.run_command("sql", "SELECT 1")


def list_columns(installation):
    """Return the columns of each table and public view."""
    return dict(
        installation.execute_sql(
            f"""SELECT relname, array_agg(quote_ident(attname) ORDER BY attnum)
            FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
            WHERE relnamespace = 'nightscore'::regnamespace AND relname <> 'alembic_version'
              AND (relkind = 'r' OR relname IN {PUBLIC_RELATIONS})
              AND attnum > 0 AND attname NOT IN {DERIVED_COLUMNS}
            GROUP BY relname"""
        )
    )


def read_rows(installation, relation, columns=("relation.*",)):
    statement = f"SELECT ROW({', '.join(columns)})::text FROM {relation} AS relation"
    return Counter(installation.execute_sql(statement))


def read_reviews(installation):
    columns = ("review_id", "source", "external_id", "title", "text", "rating", "label")
    return read_rows(installation, "review_scores", columns)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def ingest_file(installation, name):
    path = installation.directory / name
    return installation.run_json("ingest", path, "--source", INPUT_SOURCES[name])


def change_digest(path):
    """Append a blank line, so that the file is parsed and not skipped as already loaded."""
    path.write_bytes(path.read_bytes() + b"\n")


def test_migration_preserves_every_row(released):
    assert released.execute_sql("TABLE alembic_version") == [("0005",)]
    assert released.execute_sql("SELECT count(*), count(raw) FROM rejects") == [(2, 1)]
    columns = list_columns(released)
    expected = {name: read_rows(released, name, columns[name]) for name in columns}
    assert [name for name, rows in expected.items() if not rows] == []

    migrate_database(released)

    for name, expected_rows in expected.items():
        actual_rows = read_rows(released, name, columns[name])
        assert not expected_rows - actual_rows, f"rows of {name} were changed or deleted"
        if name in ("review_scores", "daily_sentiment", "rejects"):
            assert actual_rows == expected_rows, f"rows were added to {name}"


def test_migration_preserves_user_views_and_grants(released):
    expected = {name: read_rows(released, f"public.my_{name}") for name in PUBLIC_RELATIONS}

    migrate_database(released)

    for name, expected_rows in expected.items():
        assert expected_rows
        assert not expected_rows - read_rows(released, f"public.my_{name}"), name
        assert released.execute_sql(f"SET ROLE released_analyst; TABLE nightscore.{name}")


@pytest.mark.parametrize("is_digest_changed", [False, True])
def test_reimport_adds_nothing(released, is_digest_changed):
    expected_reviews = read_reviews(released)
    expected_rejects = released.execute_sql("SELECT reject_id FROM rejects ORDER BY 1")

    for name in INPUT_SOURCES:
        if is_digest_changed:
            change_digest(released.directory / name)
        result = ingest_file(released, name)
        assert (result["new"], result["updated"]) == (0, 0), name
        assert result["unchanged"] > 0, name

    assert read_reviews(released) == expected_reviews
    assert released.execute_sql("SELECT reject_id FROM rejects ORDER BY 1") == expected_rejects


@pytest.mark.parametrize(("name", "row_index"), [("shop.csv", 4), ("no_ids.csv", 0)])
def test_erased_review_is_not_imported_again(released, name, row_index):
    path = released.directory / name
    rows = read_csv(path)
    erased_row = rows[row_index]
    new_row = erased_row | {"review": "A review that was never loaded."}
    if "review_id" in new_row:
        new_row["review_id"] = "R9999"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(erased_row))
        writer.writeheader()
        writer.writerows([erased_row, new_row])

    assert ingest_file(released, name)["new"] == 1

    texts = {text for (text,) in released.execute_sql("SELECT text FROM review_versions")}
    assert new_row["review"] in texts
    assert erased_row["review"] not in texts


def test_correction_still_overrides_the_rating(released):
    [correction] = read_csv(released.directory / "corrections.csv")
    assert (correction["current_label"], correction["label"]) == ("positive", "negative")

    migrate_database(released)

    statement = f"SELECT label FROM review_scores WHERE review_id = {correction['review_id']}"
    assert released.execute_sql(statement) == [("negative",)]


def test_live_model_reproduces_a_stored_score(released):
    [(text, expected)] = released.execute_sql(
        "SELECT title, probability FROM review_scores WHERE external_id = 'TITLE-ONLY'"
    )
    actual = released.run_json("predict", text, "--model", 2)["probability"]
    assert actual == pytest.approx(expected, abs=1e-4)


def test_nightly_run_resumes_pending_work(released):
    expected_reviews = read_reviews(released)
    pending_query = "SELECT review_id FROM review_scores WHERE status = 'pending'"
    assert released.execute_sql(pending_query)

    result = released.run_json("run")

    # The new review is the row in `incoming`. The inbox and the saved source add nothing.
    assert (result["new"], result["updated"]) == (1, 0)
    assert not any(load["problem"] for load in result["loads"])
    assert not expected_reviews - read_reviews(released)
    assert released.execute_sql(pending_query) == []
    assert released.execute_sql(
        "SELECT sum(reviews), sum(scored) FROM daily_sentiment"
    ) == released.execute_sql("SELECT count(*), count(sentiment) FROM review_scores")
