"""Formats a run's result as Markdown for Prefect's UI. The summary contains no review text."""

from collections.abc import Iterable, Sequence

from nightscore.formatting import format_value
from nightscore.results.ingest import RowCounts
from nightscore.results.runs import RunResult
from nightscore.results.training import RetrainResult
from nightscore.tasks.report.escaping import escape_markdown

_ROW_COUNT_FIELDS = tuple(RowCounts.model_fields)
_LOAD_FIELDS = ("name", "source", *_ROW_COUNT_FIELDS, "problem")
_MAX_TABLE_ROWS = 100


def format_summary(kind: str, result: RunResult, error_message: str | None) -> str:
    """Return the Markdown summary of a run. It has failed if `error_message` is not None."""
    loads = result.ingest.loads if result.ingest else []
    sections = [
        f"# The {kind} run {result.run_id} {'failed' if error_message else 'succeeded'}",
        _format_markdown(error_message),
        *map(_format_markdown, result.warnings),
        _format_table("Figures", ("figure", "value"), _list_figures(result)),
        _format_gate(result.retraining) if result.retraining else "",
        _format_table(
            "Loads",
            _LOAD_FIELDS,
            ([getattr(load, name) for name in _LOAD_FIELDS] for load in loads),
        ),
        _format_table(
            "Validation",
            ("load", "expectation", "passed", "rows", "unexpected"),
            (
                (load.name, check.expectation, check.success, check.rows, check.unexpected)
                for load in loads
                for check in load.validation
            ),
        ),
        _format_table(
            "Health", ("finding",), ((finding.message,) for finding in result.findings or [])
        ),
    ]
    return "\n\n".join(filter(None, sections))


def _list_figures(result: RunResult) -> list[tuple[str, object]]:
    figures: dict[str, object] = {}
    if result.ingest:
        figures |= result.ingest.model_dump(include={*_ROW_COUNT_FIELDS})
    if result.scoring:
        figures |= result.scoring.model_dump()
    figures["device"] = result.device
    figures |= {step: f"{seconds:g} s" for step, seconds in result.seconds.items()}
    return [(name.replace("_", " "), value) for name, value in figures.items() if value is not None]


def _format_gate(result: RetrainResult) -> str:
    verdict = "Nothing was trained."
    if result.trained:
        verdict = f"Model {result.model_version} was {'' if result.promoted else 'not '}promoted."
    return f"## Gate\n\n{verdict} {_format_markdown(result.reason)}"


def _format_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = [" | ".join(map(_format_markdown, row)) for row in rows]
    if not body:
        return ""
    lines = [" | ".join(columns), " | ".join(["---"] * len(columns)), *body[:_MAX_TABLE_ROWS]]
    table = f"## {title}\n\n" + "\n".join(f"| {line} |" for line in lines)
    if (omitted_count := len(body) - _MAX_TABLE_ROWS) > 0:
        return f"{table}\n\n{omitted_count:,} more rows are in `runs.details`."
    return table


def _format_markdown(value: object) -> str:
    text = f"{value:,}" if type(value) is int else format_value(value)
    # File and product names are user input, and must not become links or images.
    return escape_markdown(text)
