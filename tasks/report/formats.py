"""Formats a report as plain text, Markdown or HTML."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from nightscore.atomic_write import write_atomically
from nightscore.errors import InputError
from nightscore.results.report import ProductReport, Quote, Report
from nightscore.tasks.report import sentences
from nightscore.tasks.report.escaping import break_domains, escape_markdown, to_single_line

type ReportFormat = Literal["text", "markdown", "html"]

_FORMATS_BY_SUFFIX: dict[str, ReportFormat] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".txt": "text",
}


def format_report(report: Report, report_format: ReportFormat) -> str:
    """Return `report` as a document in `report_format`."""
    if report_format == "html":
        from nightscore.tasks.report.html_page import format_html

        return format_html(report)
    return format_text(report) if report_format == "text" else _format_markdown(report)


def write_report(report: Report, path: Path) -> None:
    """Write `report` in the format that the suffix of `path` names."""
    if not (report_format := _FORMATS_BY_SUFFIX.get(path.suffix.lower())):
        raise InputError(f"The report's file name must end in .md, .html or .txt. Received {path}.")
    with write_atomically(path) as file:
        file.write(f"{format_report(report, report_format)}\n".encode())


def format_quote(quote: Quote) -> str:
    """Return a quote with its attribution."""
    return f"“{quote.passage}” ({sentences.describe_quote(quote)})"


def format_chat_quote(quote: Quote) -> str:
    """Return a quote in which a service finds no domain to link."""
    return break_domains(to_single_line(format_quote(quote)))


def format_text(
    report: Report,
    *,
    quote_formatter: Callable[[Quote], str] | None = format_quote,
    max_products: int | None = None,
) -> str:
    """Return `report` as plain text. If `quote_formatter` is None, the quotes are omitted."""
    lines = [sentences.describe_period(report), sentences.describe_overview(report.products)]
    for product in report.products[:max_products]:
        details = [*_list_statements(product), *_list_topic_lines(product)]
        details += [
            f"{report.by} {value}: {scored} scored, {share} negative, {before} before"
            + (f", top complaint {complaint}" if complaint else "")
            for value, scored, share, before, complaint in sentences.list_breakdown_cells(product)
        ]
        if quote_formatter:
            details += map(quote_formatter, product.quotes)
        lines += ["", to_single_line(sentences.format_product(product.source, product.product))]
        lines += [f"  {to_single_line(detail)}" for detail in details]
    notes = [to_single_line(note) for note in report.notes]
    if max_products and (omitted_count := len(report.products) - max_products) > 0:
        notes.insert(0, f"Products not shown: {omitted_count:,}. `nightscore report` shows all.")
    return "\n".join([*lines, "", *notes]).rstrip()


def _format_markdown(report: Report) -> str:
    blocks = [
        f"# {sentences.describe_period(report)}",
        sentences.describe_overview(report.products),
    ]
    for product in report.products:
        summary, *rises = map(escape_markdown, _list_statements(product))
        blocks += [
            f"## {escape_markdown(sentences.format_product(product.source, product.product))}",
            summary,
            *(f"**{rise}**" for rise in rises),
            "\n".join(f"- {escape_markdown(line)}" for line in _list_topic_lines(product)),
        ]
        if product.breakdown:
            header = report.by or "", *sentences.BREAKDOWN_HEADERS
            rows = [header, ["---"] * len(header), *sentences.list_breakdown_cells(product)]
            blocks.append("\n".join(f"| {' | '.join(map(escape_markdown, row))} |" for row in rows))
        blocks += [f"> {escape_markdown(format_chat_quote(quote))}" for quote in product.quotes]
    return "\n\n".join(filter(None, [*blocks, *map(escape_markdown, report.notes)]))


def _list_statements(product: ProductReport) -> list[str]:
    return [product.summary, *(rise.description for rise in product.rises)]


def _list_topic_lines(product: ProductReport) -> Iterator[str]:
    for heading, topics in (("Complaints", product.complaints), ("Praise", product.praise)):
        if topics:
            yield f"{heading}: {sentences.format_topics(topics)}"
