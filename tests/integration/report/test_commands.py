import json
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from helpers.scored_reviews import build_reviews, build_usual_reviews, insert_reviews
from helpers.support import execute_sql
from nightscore.results.runs import RunResult

MARKUP = "<img src=x> [a](https://example.com) www.example.com **b** _c_ `d` | @e \x1b[2J\n# f"


class TagParser(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(document)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def markup_reviews(database):
    fields = {"product": MARKUP, "source": MARKUP}
    complaints = build_reviews(
        20, 0, MARKUP, text=MARKUP, app_version=MARKUP, metadata={MARKUP: MARKUP}, **fields
    )
    insert_reviews(database, build_usual_reviews(**fields) + complaints)


def test_empty_database_has_an_empty_report(cli):
    assert "No reviews in this period." in cli("report").out


def test_text_and_json(cli, database):
    insert_reviews(database, build_usual_reviews(country="US"))
    assert cli("report", "--by", "country").out.splitlines()[:8] == [
        "Reviews from 2024-04-01 to 2024-04-07, against the 28 days before",
        "70 reviews. No clear change.",
        "",
        "Kettle (shop)",
        "  70 reviews (usually 70). 20% negative, against 20% before: no clear change.",
        "  Complaints: price 14",
        "  Praise: design 56",
        "  country US: 70 scored, 20% negative, 20% before, top complaint price",
    ]
    report = json.loads(cli("report", "--json", "--since", "2024-04-06").out)
    assert (report["until"], report["products"][0]["reviews"]) == ("2024-04-07", 20)
    assert "must end in .md" in cli("report", "--out", "report.pdf", status=2).err


def test_terminal_gets_no_control_character(cli, markup_reviews):
    output = cli("report", "--by", MARKUP).out
    assert "<img src=x>" in output and "\x1b" not in output and "\n#" not in output


def test_markdown_keeps_user_text_as_text(cli, markup_reviews, tmp_path):
    cli("report", "--by", MARKUP, "--out", tmp_path / "a.md")
    page = TagParser(MarkdownIt().enable("table").render((tmp_path / "a.md").read_text()))
    table_tags = {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.tags == {"h1", "h2", "p", "strong", "ul", "li", "blockquote", *table_tags}
    assert page.text.count("<img src=x>") == page.text.count("**b** _c_ `d` |") >= 8
    assert not any(text in page.text for text in ("@", "://", "www."))


def test_html_is_self_contained_and_keeps_user_text_as_text(cli, markup_reviews, tmp_path):
    cli("report", "--by", MARKUP, "--out", tmp_path / "a.HTML")
    page = TagParser((tmp_path / "a.HTML").read_text())
    assert "svg" in page.tags and not page.tags & {"img", "a", "script", "link"}
    assert page.text.count("<img src=x>") >= 8


def test_status_shows_last_night_and_counts_undated_reviews(cli, database):
    insert_reviews(database, build_reviews(2) + build_reviews(1, 0, "price", day=None))
    finding = {"key": "k", "source": "shop", "product": None, "day": "2024-04-07", "measures": []}
    load = {"name": "a.csv", "source": "shop", "problem": "It is empty."}
    result = RunResult(
        run_id=1,
        ingest={"read": 4, "new": 3, "rejected": 1, "loads": [load]},
        scoring={"scored": 3, "unsupported_language": 0, "failed": 0, "device": "cpu"},
        findings=[finding | {"message": "shop: drift."}],
    )
    execute_sql(
        database,
        f"""INSERT INTO run_log (kind, finished_at, details)
            VALUES ('nightly', now(), '{json.dumps(result.to_details())}')""",
    )
    heading, *lines = cli("status").out.splitlines()[-5:]
    assert heading.endswith("succeeded, with 1 input not loaded")
    assert lines == [
        "  Read 4 rows: 3 new, 0 updated, 0 unchanged, 1 rejected.",
        "  Scored 3 reviews; 0 failed, and 0 had an unsupported language.",
        "  Not loaded: a.csv. It is empty.",
        "  Finding: shop: drift.",
    ]
    status = json.loads(cli("status", "--json").out)
    assert (status["reviews"], status["positive"], status["negative"]) == (3, 2, 1)
    assert status["last_night"]["rows"]["new"] == 3
