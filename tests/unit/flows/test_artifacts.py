from nightscore.flows.runtime.artifacts import format_summary
from nightscore.results.ingest import IngestResult, LoadResult
from nightscore.results.runs import RunResult
from nightscore.results.scoring import ScoreResult
from nightscore.results.training import RetrainResult


def test_summary_escapes_names_and_limits_table_rows():
    loads = [LoadResult(name="![a](b)|\n.csv", source="shop", read=12, new=12)] * 101
    result = RunResult(run_id=3, ingest=IngestResult(read=1212, new=1212, loads=loads))
    summary = format_summary("nightly", result, None)
    assert summary.startswith("# The nightly run 3 succeeded")
    assert "| read | 1,212 |" in summary and "1 more rows" in summary
    assert summary.count(r"| !\[a\](b)\| .csv | shop | 12 | 12 |") == 100


def test_summary_shows_the_error_the_gate_and_the_scores():
    result = RunResult(
        run_id=4,
        device="cpu",
        retraining=RetrainResult(
            reason="Better.", trained=True, promoted=True, model_version=2, live_version=2
        ),
        scoring=ScoreResult(scored=600, unsupported_language=0, failed=0, device="cpu"),
    )
    summary = format_summary("retrain", result, "Disk full.")
    assert summary.startswith("# The retrain run 4 failed\n\nDisk full.")
    assert "Model 2 was promoted. Better." in summary
    assert "| scored | 600 |" in summary and summary.count("| device | cpu |") == 1
