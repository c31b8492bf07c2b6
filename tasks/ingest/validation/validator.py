"""Decides which rows of a load are rejected, by the size limits and the user's expectations."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from nightscore.errors import InputError
from nightscore.results.ingest import ExpectationResult
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.fields import MAX_LENGTHS
from nightscore.sources.limits import MAX_REVIEW_BYTES
from nightscore.sources.schema import Chunk
from nightscore.sql.database import Database
from nightscore.tasks.ingest.validation import frames
from nightscore.tasks.ingest.validation.expectations import Expectation
from nightscore.tasks.ingest.validation.suite import Outcome, Suite, build_expectation
from nightscore.tasks.ingest.validation.uniqueness import UNIQUENESS_TYPES, DuplicateFinder

# The limit and the reason for each result of `measure_sizes`.
_SIZE_LIMITS = {
    "size_bytes": (MAX_REVIEW_BYTES, f"The review is over the limit of {MAX_REVIEW_BYTES:,} bytes"),
    **{
        column: (max_length, f"The {column} is longer than {max_length:,} characters")
        for column, max_length in MAX_LENGTHS.items()
    },
}
# An expectation has a high fixed cost for each batch, so one covers all the limits.
_SIZE_EXPECTATION = Expectation(
    type="expect_column_values_to_be_between", kwargs={"column": "limit_share", "max_value": 1}
)


@dataclass
class _Tally:
    """The counts of one expectation over a load."""

    name: str
    mostly: float = 1
    rejects_rows: bool = True
    evaluated_count: int = 0
    unexpected_count: int = 0
    has_failed_aggregate: bool = False

    def add(self, outcome: Outcome) -> None:
        self.evaluated_count += outcome.evaluated_count
        self.unexpected_count += len(outcome.unexpected_indices)
        self.has_failed_aggregate |= outcome.has_failed_aggregate

    @property
    def is_met(self) -> bool:
        if not self.unexpected_count:
            return not self.has_failed_aggregate
        evaluated_count = max(self.evaluated_count, self.unexpected_count)
        return (evaluated_count - self.unexpected_count) / evaluated_count >= self.mostly


class _UserChecks:
    """One pass of some of the user's expectations over the batches of a load."""

    def __init__(self, expectations: dict[int, Expectation], time_zone: ZoneInfo) -> None:
        self._time_zone = time_zone
        self._finders = {
            index: DuplicateFinder(expectation)
            for index, expectation in expectations.items()
            if expectation.type in UNIQUENESS_TYPES
        }
        for index, finder in self._finders.items():
            if not set(finder.columns) <= set(frames.USER_COLUMNS):
                raise InputError(
                    f"The expectation {expectations[index].name!r} could not be run. Its columns "
                    f"must be among {', '.join(frames.USER_COLUMNS)}."
                )
        selectors = {index: finder.selector for index, finder in self._finders.items()}
        self._indices = list(expectations)
        self._suite = Suite(list((expectations | selectors).values()))
        self._columns = frames.list_used_columns([*expectations.values(), *selectors.values()])

    def iter_outcomes(
        self, rows: pa.Table, is_rejected: np.ndarray
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield each expectation's index and outcome. The caller may update `is_rejected`."""
        frame = frames.build_user_frame(rows, self._columns, self._time_zone)
        outcomes = dict(zip(self._indices, self._suite.evaluate(frame), strict=True))
        yield from (item for item in outcomes.items() if item[0] not in self._finders)
        # Uniqueness is last, because a rejected row must not count as the first copy.
        for index, finder in self._finders.items():
            selected = outcomes[index].unexpected_indices
            yield index, finder.find_duplicates(frame, selected[~is_rejected[selected]])


class Validator:
    """Validates the batches of one load, in input order, and accumulates the results."""

    def __init__(self, user_expectations: list[Expectation], database: Database) -> None:
        self._size_suite = Suite([_SIZE_EXPECTATION])
        self._size_tallies = {name: _Tally(reason) for name, (_, reason) in _SIZE_LIMITS.items()}
        self._time_zone = ZoneInfo("UTC")
        if user_expectations:
            with database.transaction() as transaction:
                self._time_zone = ZoneInfo(transaction.fetch_value("maintenance.get_time_zone"))
        self._expectations = {
            index: frames.convert_date_bounds(expectation, self._time_zone)
            for index, expectation in enumerate(user_expectations)
        }
        for expectation in self._expectations.values():
            build_expectation(expectation)
        self._tallies = [
            _Tally(expectation.name, expectation.mostly, expectation.severity == "critical")
            for expectation in self._expectations.values()
        ]
        self._measured_indices: list[int] = []
        self._checks = self._create_checks(self._expectations)
        self._row_count = 0

    def measure_tolerances(self, batches: Iterable[Chunk], source: str) -> Iterator[Chunk]:
        """Return `batches`, after a first pass over them if an expectation has `mostly`.

        Such an expectation rejects its unexpected rows only if the whole load does not meet it.
        """
        self._measured_indices = [
            index
            for index, tally in enumerate(self._tallies)
            if tally.rejects_rows and tally.mostly < 1
        ]
        if not (checks := self._create_checks(self._measured_indices)):
            return iter(batches)
        spool, batch_count = tempfile.TemporaryFile(), 0  # noqa: SIM115
        for batch in batches:
            with translate_read_errors(source):
                pickle.dump(batch, spool)
            batch_count += 1
            if len(batch.rows):
                sources = batch.rows["row_source"].fill_null(source)
                rows = batch.rows.append_column("source", sources)
                for index, outcome in checks.iter_outcomes(rows, np.zeros(len(rows), bool)):
                    self._tallies[index].add(outcome)
        self._checks = self._create_checks(
            index
            for index, tally in enumerate(self._tallies)
            if not (index in self._measured_indices and tally.is_met)
        )
        return _iter_spooled_batches(spool, batch_count)

    def validate(self, rows: pa.Table) -> pa.Array:
        """Return, for each row, the name of the first expectation that rejects it, or null."""
        reasons = np.full(len(rows), None, object)
        is_rejected = np.zeros(len(rows), bool)
        for tally, row_indices in self._iter_failures(rows, is_rejected):
            if tally.rejects_rows:
                reasons[row_indices[~is_rejected[row_indices]]] = tally.name
                is_rejected[row_indices] = True
        self._row_count += len(rows)
        if not is_rejected.any():
            return pa.nulls(len(rows), pa.string())
        return pa.array(reasons, pa.string())

    @property
    def results(self) -> list[ExpectationResult]:
        """The counts for each expectation. Great Expectations' own results quote row values."""
        return [
            ExpectationResult(
                expectation=tally.name,
                success=tally.is_met,
                rows=self._row_count,
                unexpected=tally.unexpected_count,
            )
            for tally in (*self._size_tallies.values(), *self._tallies)
        ]

    @property
    def notes(self) -> list[str]:
        """A message for each expectation that is not met and has rejected no row."""
        return [
            f"Expectation not met by {tally.unexpected_count:,} of {self._row_count:,} rows: "
            f"{tally.name}."
            if tally.unexpected_count
            else f"Expectation not met: {tally.name}."
            for tally in self._tallies
            if not (tally.is_met or (tally.rejects_rows and tally.unexpected_count))
        ]

    def _create_checks(self, indices: Iterable[int]) -> _UserChecks | None:
        expectations = {index: self._expectations[index] for index in indices}
        return _UserChecks(expectations, self._time_zone) if expectations else None

    def _iter_failures(
        self, rows: pa.Table, is_rejected: np.ndarray
    ) -> Iterator[tuple[_Tally, np.ndarray]]:
        """Count and yield the unexpected rows of each expectation."""
        if not len(rows):
            return
        limit_shares = {
            name: sizes.to_numpy() / _SIZE_LIMITS[name][0]
            for name, sizes in frames.measure_sizes(rows).items()
        }
        frame = pd.DataFrame({"limit_share": np.max(list(limit_shares.values()), axis=0)})
        oversized = self._size_suite.evaluate(frame)[0].unexpected_indices
        for name, tally in self._size_tallies.items():
            row_indices = oversized[limit_shares[name][oversized] > 1]
            tally.add(Outcome(row_indices, len(rows)))
            yield tally, row_indices
        for index, outcome in self._checks.iter_outcomes(rows, is_rejected) if self._checks else ():
            if index not in self._measured_indices:
                self._tallies[index].add(outcome)
            yield self._tallies[index], outcome.unexpected_indices


def _iter_spooled_batches(spool: IO[bytes], batch_count: int) -> Iterator[Chunk]:
    """Yield the batches that this process has pickled into the anonymous file `spool`."""
    with spool:
        spool.seek(0)
        for _ in range(batch_count):
            yield pickle.load(spool)
