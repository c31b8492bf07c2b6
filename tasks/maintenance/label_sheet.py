"""Imports the corrections in a label sheet."""

import re
from collections.abc import Iterator

from nightscore.errors import InputError
from nightscore.results.maintenance import LabelImportResult
from nightscore.sentiment import Tone
from nightscore.sources.files.inputs import Input
from nightscore.sources.table_reader import read_table
from nightscore.sql.database import Database
from nightscore.tasks.maintenance.corrections import Correction, ReviewReference, save_corrections

# The review id and a prefix of its content hash, in a form that no spreadsheet reads as a number.
_REFERENCE_PATTERN = re.compile(r"r(\d{1,18})-([0-9a-f]{8})")
# Stricter than ingest: in a sheet that shows a prediction, "yes" could mean agreement with it.
_TONES_BY_SPELLING = {spelling: tone for tone in Tone for spelling in (tone.value, tone[:3])} | {
    "p": Tone.POSITIVE,
    "n": Tone.NEGATIVE,
}
_SHEET_COLUMNS = ("reference", "label", "complaints", "praise")


def import_labels(database: Database, file: Input) -> LabelImportResult:
    """Save the corrections in a sheet from `export_labels`. If a row is invalid, none is saved."""
    corrections: dict[ReviewReference, Correction] = {}
    blank_count = 0
    for reference, label, complaints, praise in _read_sheet(file):
        if not (label or complaints or praise):
            blank_count += 1
            continue
        if not (match := _REFERENCE_PATTERN.fullmatch(reference)):
            raise InputError(
                f"A labelled row of {file.name} has a missing or invalid `reference`. "
                "Nothing was imported."
            )
        if label and label.lower() not in _TONES_BY_SPELLING:
            raise InputError(
                f"The `label` of {reference} must be {', '.join(Tone)} or empty. "
                "Nothing was imported."
            )
        correction = Correction(
            _TONES_BY_SPELLING.get(label.lower()), _parse_topics(complaints), _parse_topics(praise)
        )
        if (
            corrections.setdefault(ReviewReference(int(match[1]), match[2]), correction)
            != correction
        ):
            raise InputError(f"{reference} has conflicting labels. Nothing was imported.")
    matched_count, corrected_count = save_corrections(database, corrections)
    return LabelImportResult(
        corrected=corrected_count,
        unchanged=matched_count - corrected_count,
        outdated=len(corrections) - matched_count,
        blank=blank_count,
    )


def _read_sheet(file: Input) -> Iterator[list[str]]:
    """Yield the stripped cells of `_SHEET_COLUMNS` for each row."""
    for table in read_table(file):
        columns = {name.strip().lower(): table[name] for name in table.column_names}
        if not {"reference", "label"} <= columns.keys():
            raise InputError(
                f"{file.name} lacks the columns `reference` and `label` of a sheet from "
                "`labels export`. To load other labelled reviews, use `nightscore ingest`."
            )
        values = [
            columns[name].to_pylist() if name in columns else [None] * len(table)
            for name in _SHEET_COLUMNS
        ]
        for row in zip(*values, strict=True):
            yield [(cell or "").strip() for cell in row]


def _parse_topics(cell: str) -> frozenset[str] | None:
    """Parse a list of topic names. An empty cell changes nothing, and "none" is the empty list."""
    if not cell:
        return None
    names = (name.strip() for name in re.split(r"[,;]", cell))
    return frozenset(name for name in names if name.lower() not in ("", "none"))
