"""Renders a report as one HTML page, with inline charts and without scripts or remote files."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nightscore.results.report import Report
from nightscore.tasks.report import sentences
from nightscore.tasks.report.escaping import to_single_line


def format_html(report: Report) -> str:
    """Return `report` as a self-contained HTML document."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: to_single_line(value) if type(value) is str else value,
    )
    return environment.get_template("page.html").render(report=report, sentences=sentences)
