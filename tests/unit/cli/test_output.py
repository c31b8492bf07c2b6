import json
from datetime import UTC, datetime

from nightscore.cli.output import print_table, to_json
from nightscore.results.runs import CrashedRun


def test_table_prints_markup_and_escape_sequences_literally(capsys):
    print_table(["text"], [["[bold]a[/bold] \x1b[2J :smile:"]])
    assert "[bold]a[/bold] \ufffd[2J :smile:" in capsys.readouterr().out


def test_result_and_mapping_give_the_same_json():
    started_at = datetime(2026, 3, 1, tzinfo=UTC)
    fields = {"run_id": 1, "kind": "score", "started_at": started_at, "flow_run_id": None}
    expected = fields | {"started_at": "2026-03-01T00:00:00+00:00"}
    assert json.loads(to_json([CrashedRun(**fields), fields])) == [expected, expected]
