"""Reviews that schema 0005 stored keep their identity, whatever is now read from their files."""

import csv

SELECT_REVIEWS = (
    "SELECT review_id, title, text FROM review_scores WHERE source = 'forum' ORDER BY 1"
)


def test_identical_file_fills_in_a_constant_and_adds_no_review(released):
    expected = released.execute_sql(SELECT_REVIEWS)
    path = released.directory / "no_ids.csv"

    result = released.run_json("ingest", path, "--source", "forum", "--constant", "country=FR")

    assert (result["new"], result["updated"]) == (0, 0)
    assert released.execute_sql(SELECT_REVIEWS) == expected
    countries = "SELECT DISTINCT country FROM review_scores WHERE source = 'forum'"
    assert released.execute_sql(countries) == [("FR",)]


def test_row_with_another_title_does_not_take_a_stored_key(released):
    expected = released.execute_sql(SELECT_REVIEWS)
    path = released.directory / "no_ids.csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    released.run_json("ingest", path, "--source", "forum")
    # The new row comes first, so it has the stored review's occurrence number.
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows([rows[1] | {"title": "Another title"}, *rows])

    result = released.run_json("ingest", path, "--source", "forum")

    assert (result["new"], result["updated"]) == (1, 0)
    assert released.execute_sql(SELECT_REVIEWS)[:-1] == expected
