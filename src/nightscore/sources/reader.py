"""Converts an input into chunks of reviews, in two passes.

The first pass parses the input into a spool, and collects the statistics from which the date
order, rating scale and label meaning are inferred. The second pass converts the spooled values.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from nightscore.errors import InputError
from nightscore.results.sources import ReadDescription
from nightscore.sources.conversion.cell_selection import CellSelector
from nightscore.sources.conversion.constants import convert_field_constants, get_metadata_constants
from nightscore.sources.conversion.converter import RowConverter
from nightscore.sources.conversion.former_values import (
    compute_former_overrides,
    find_former_reading,
    read_former_cells,
)
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.files.inputs import Input
from nightscore.sources.formats.detection import open_table
from nightscore.sources.inference.column_aliases import REJECT_ID
from nightscore.sources.inference.dates import DateOrderDetector, format_date_order
from nightscore.sources.inference.labels import LabelDetector, get_label_tone
from nightscore.sources.inference.layout import LAYOUT_VERSION, Layout, LayoutLookup, get_no_layout
from nightscore.sources.inference.rating_columns import get_scale_hint
from nightscore.sources.inference.ratings import RECOMMENDATION_SCALE, ScaleDetector
from nightscore.sources.inference.roles.column_roles import ColumnRoles
from nightscore.sources.inference.roles.mapping import map_columns
from nightscore.sources.inference.roles.summary import describe_roles
from nightscore.sources.inference.signature import compute_table_signature
from nightscore.sources.options import ReadOptions, Scale
from nightscore.sources.raw_table import Batch, RawTable, get_column
from nightscore.sources.schema import Chunk
from nightscore.sources.spool import Spool
from nightscore.sources.table_reader import sample_table
from nightscore.sources.vocabulary.folding import get_name_key, normalize_name

# Prefixed to the spooled cells that `read_former_cells` returns.
_FORMER_PREFIX = "former_"
# A file with more undecodable cells than both of these has several encodings.
_MAX_UNDECODABLE_CELLS = 10
_MAX_UNDECODABLE_FRACTION = 0.05


class _StoredEncodingError(Exception):
    """The input must be reopened with `encoding`, which its stored layout specifies."""

    def __init__(self, encoding: str) -> None:
        super().__init__(encoding)
        self.encoding = encoding


def open_reviews(
    input: Input, options: ReadOptions, *, layout_lookup: LayoutLookup = get_no_layout
) -> ReviewReader:
    """Parse the whole input, and infer its layout.

    Args:
        input: The file, corpus or DataFrame to read.
        options: The user's options, which override inference.
        layout_lookup: Returns the stored layout of an earlier input with the same signature.

    Raises:
        ReadError: The input cannot be read, or its encoding, text or date order is ambiguous.
    """
    with translate_read_errors(input.name):
        with open_table(input, options, layout_lookup) as table:
            try:
                return ReviewReader(table, options, layout_lookup)
            except _StoredEncodingError as error:
                decoding_options = options.model_copy(update={"encoding": error.encoding})
        with open_table(input, decoding_options, layout_lookup) as table:
            return ReviewReader(table, options, layout_lookup)


class ReviewReader:
    """Converts a raw table to reviews. The constructor runs the first pass.

    Attributes:
        layout: The inferred layout, to store for later inputs with the same columns.
        notes: Messages for the user, without review text. Complete once `iter_chunks` is exhausted.
    """

    layout: Layout
    notes: list[str]

    def __init__(self, table: RawTable, options: ReadOptions, layout_lookup: LayoutLookup) -> None:
        self._table = table
        self._options = options
        self.notes = list(table.notes)
        explicit_scale = options.scale or table.scale
        self._scale = Scale.parse(explicit_scale) if explicit_scale else None
        self._constants = convert_field_constants(options, table.reference_time)

        sampled = sample_table(table, options)
        self._samples = sampled.samples
        signature = compute_table_signature(table, sampled.raw_samples)
        previous = layout_lookup(signature)
        self._check_encoding(previous)
        self._former, former_signature = find_former_reading(
            table, sampled.raw_samples, previous, layout_lookup
        )
        self._roles = ColumnRoles()
        # An empty JSON array has no columns, and is valid.
        if self._samples or sampled.has_rows:
            self._roles = map_columns(table, self._samples, options, previous, self.notes)
        self._columns_by_role = {role: name for role, name in self._roles.mapping.items() if name}
        self._selector = CellSelector(table, self._roles, sampled, get_metadata_constants(options))
        if REJECT_ID in self._selector.export_columns:
            self._former = None

        self._spool = Spool()
        self._date_order_detector = DateOrderDetector()
        self._scale_detector = ScaleDetector()
        self._label_detector = LabelDetector()
        self._has_dates = False
        self._row_count = 0
        self._scan_batches(sampled.batches)
        self._check_undecodable_cells()
        layout = self._infer_layout(previous or Layout(signature=signature))
        self.layout = layout.model_copy(update={"former_signature": former_signature})
        self.notes += self._selector.get_notes()
        if self._is_new_layout(previous):
            unused_columns = self._selector.get_unused_columns()
            self.notes[:0] = describe_roles(self._roles, self._samples, unused_columns)

    def get_description(self) -> ReadDescription:
        """Return how the input is read."""
        label_meaning: dict[str, str] | str | None
        if self._label_detector.is_empty:
            has_scale = self._scale or self._scale_detector.inline_maxima
            is_rejects_export = REJECT_ID in self._selector.export_columns
            label_meaning = "from the rating" if has_scale or is_rejects_export else None
        elif self._label_mapping is None:
            label_meaning = "held back"
        else:
            labels = self.layout.labels
            label_meaning = {
                value: str(get_label_tone(value, labels) or "no label") for value in labels
            }
        dayfirst = self.layout.dayfirst
        columns = self._columns_by_role
        if self._roles.extra_text:
            columns = columns | {"text": " + ".join(self._roles.text_columns)}
        return ReadDescription(
            format=self._table.format,
            encoding=self._table.encoding.name if self._table.encoding else None,
            delimiter=self._table.delimiter,
            columns=columns,
            unused_columns=list(self._roles.get_unmapped_columns(self._samples)),
            label_meaning=label_meaning,
            date_order=None if dayfirst is None else format_date_order(dayfirst),
            scale=str(self._scale) if self._scale else None,
        )

    def iter_chunks(self) -> Iterator[Chunk]:
        """Yield the reviews, then add the counts of dropped values to `notes`."""
        converter = self._create_converter()
        for batch in self._spool:
            if not batch.row_count:
                continue
            cells = {name: get_column(batch, name) for name in batch.cells.column_names}
            rows, key_overrides = converter.convert_cells(batch.lines, cells)
            former_cells = {
                name.removeprefix(_FORMER_PREFIX): column
                for name, column in cells.items()
                if name.startswith(_FORMER_PREFIX)
            }
            former_overrides = former_cells and compute_former_overrides(
                former_cells, rows, converter.dayfirst
            )
            yield Chunk(rows, batch.malformed, key_overrides, former_overrides)
        self.notes += [note for note in converter.notes if note not in self.notes]

    def _create_converter(self) -> RowConverter:
        export_columns = self._selector.export_columns
        date_column = self._columns_by_role.get("date") or self._columns_by_role.get("updated", "")
        return RowConverter(
            dayfirst=bool(self.layout.dayfirst),
            reference_time=self._table.reference_time,
            has_dates=self._has_dates and REJECT_ID not in export_columns,
            is_utc="utc" in normalize_name(date_column).split(),
            scale=self._scale,
            is_recommendation=self._is_recommendation and self._scale == RECOMMENDATION_SCALE,
            label_mapping=self._label_mapping,
            # A rejects export mixes rows from files with labels and files with only ratings.
            derives_labels=self._label_detector.is_empty or REJECT_ID in export_columns,
            constants=self._constants,
        )

    def _is_new_layout(self, previous: Layout | None) -> bool:
        if not self._samples:
            return False
        if previous is None or previous.version < LAYOUT_VERSION:
            return True

        def list_assignments(layout: Layout) -> set[tuple[str, str]]:
            pairs = [*layout.columns.items(), *(("text", name) for name in layout.extra_text)]
            return {(role, get_name_key(name)) for role, name in pairs if name}

        return not list_assignments(self.layout) <= list_assignments(previous)

    def _check_encoding(self, previous: Layout | None) -> None:
        """Apply the stored encoding to a file that is not Unicode, or refuse an uncertain one."""
        encoding = self._table.encoding
        if not encoding or (encoding.name.startswith("utf") and encoding.is_confident):
            return
        if self._options.encoding:
            return
        stored_name = previous and previous.encoding
        if previous and not encoding.is_confident:
            stored_name = stored_name or previous.detected_encoding
        if stored_name and stored_name != encoding.name:
            raise _StoredEncodingError(stored_name)
        if not stored_name:
            encoding.check_confidence()
            self.notes.append(f"Decoded as {encoding.name}. If that is wrong, pass --encoding.")

    def _check_undecodable_cells(self) -> None:
        count = self._selector.invalid_byte_cell_count
        limit = max(_MAX_UNDECODABLE_CELLS, _MAX_UNDECODABLE_FRACTION * self._row_count)
        if count > limit and (encoding := self._table.encoding) and not self._options.encoding:
            raise InputError(
                f"the file starts in {encoding.name}, but {count:,} cells are in another encoding. "
                f"Save it as UTF-8, or pass --encoding {encoding.name} to replace their characters."
            )

    def _scan_batches(self, batches: Iterator[Batch]) -> None:
        """Scan each batch in a second thread while the next is parsed."""
        # Parsing stays in this thread, to which a database cursor may be bound.
        with ThreadPoolExecutor(1) as executor:
            scan = executor.submit(self._scan_batch, next(batches))
            for batch in batches:
                scan.result()
                scan = executor.submit(self._scan_batch, batch)
            scan.result()

    def _scan_batch(self, batch: Batch) -> None:
        """Update the detectors with `batch`, and spool the cells that the second pass needs."""
        cells = self._selector.select_cells(batch)
        for role in ("date", "updated"):
            self._date_order_detector.add_cells(cells[role], batch.lines)
            self._has_dates |= cells[role].null_count < len(batch.lines)
        self._scale_detector.add_cells(cells["rating"])
        self._label_detector.add_cells(cells["label"])
        self._row_count += len(batch.lines)
        if self._former:
            former_cells = read_former_cells(self._table, batch, self._former)
            cells |= {_FORMER_PREFIX + role: column for role, column in former_cells.items()}
        malformed = [self._selector.identify_row(row) for row in batch.malformed]
        self._spool.add(replace(batch, cells=pa.table(cells), malformed=malformed))

    def _infer_layout(self, previous: Layout) -> Layout:
        def has_same_column(role: str) -> bool:
            previous_key = get_name_key(previous.columns.get(role) or "")
            return previous_key == get_name_key(self._columns_by_role.get(role, ""))

        options = self._options
        dayfirst = self._date_order_detector.infer_dayfirst(
            options.dayfirst, previous.dayfirst, self.notes
        )

        previous_scale = None
        if previous.scale and has_same_column("rating"):
            previous_scale = Scale.parse(previous.scale)
        column = self._columns_by_role.get("rating", "")
        hint = get_scale_hint(column, self._table.captions.get(column, column), self._samples)
        self._is_recommendation = hint.is_recommendation
        # An export states the scale of each row.
        has_row_scales = self._selector.export_columns.keys() & {REJECT_ID, "rating_share"}
        if column and not self._scale and not has_row_scales:
            self._scale = self._scale_detector.infer_scale(column, hint, previous_scale, self.notes)
        scale = self._scale or previous_scale

        positive_value, previous_labels = options.positive, {}
        if has_same_column("label") and options.positive in (None, previous.positive):
            positive_value, previous_labels = previous.positive, previous.labels
        self._label_mapping = self._label_detector.infer_mapping(
            self._columns_by_role.get("label", ""), positive_value, previous_labels, self.notes
        )

        encodings = {"encoding": previous.encoding, "detected_encoding": previous.detected_encoding}
        # The UTF encodings are always detected, so they are not stored.
        if (encoding := self._table.encoding) and not encoding.name.startswith("utf"):
            encodings["encoding" if options.encoding else "detected_encoding"] = encoding.name
        return Layout(
            signature=previous.signature,
            version=LAYOUT_VERSION,
            columns=self._roles.mapping,
            extra_text=self._roles.extra_text,
            encoding=encodings["encoding"],
            detected_encoding=encodings["detected_encoding"],
            dayfirst=dayfirst,
            scale=str(scale) if scale else None,
            positive=positive_value,
            labels=self._label_mapping or previous_labels,
            former=self._former,
        )
