"""Identifies, validates, cleans and writes the batches of one extract."""

from collections.abc import Callable, Iterable
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from nightscore.progress import track_progress
from nightscore.results.ingest import LoadResult
from nightscore.sources.base import Extract, Source
from nightscore.sources.schema import Chunk
from nightscore.sql.transaction import Transaction
from nightscore.tasks.ingest.layouts import LayoutCache
from nightscore.tasks.ingest.options import LoadContext, LoadOptions
from nightscore.tasks.ingest.store.finisher import InputTraits, LoadFinisher
from nightscore.tasks.ingest.store.identity import RowIdentifier
from nightscore.tasks.ingest.store.writer import ReviewWriter
from nightscore.tasks.ingest.validation.expectations import Expectation
from nightscore.tasks.ingest.validation.validator import Validator
from nightscore.tasks.model_input import clean_rows
from nightscore.tasks.reviews import lock_all_sources, lock_source


class _OutdatedLoadError(Exception):
    """Rolls back a load that must be extracted again."""


class LoadPipeline:
    """Stores an extract as one load, in one transaction."""

    def __init__(
        self,
        context: LoadContext,
        source: Source,
        options: LoadOptions,
        user_expectations: list[Expectation],
        recipe: str | None,
    ) -> None:
        self._context = context
        self._source = source
        self._options = options
        self._user_expectations = user_expectations
        self._recipe = recipe
        # An export of reviews or rejects names the source of each row.
        self._has_row_sources = False

    def store_extract(
        self, extract: Extract, layouts: LayoutCache, save_state: Callable[[Transaction], bool]
    ) -> LoadResult | None:
        """Store `extract`, or store nothing and return None if it must be extracted again.

        Args:
            extract: The reviews.
            layouts: The layouts that the extraction used.
            save_state: Saves the source's next state, and returns False if it is outdated.
        """
        # Created before any lock is acquired, since it can take seconds.
        validator = Validator(self._user_expectations, self._context.database)
        batches = validator.measure_tolerances(extract.batches, self._options.source)
        first_batches = list(islice(batches, 1))
        self._has_row_sources |= any(map(_has_row_sources, first_batches))
        try:
            with self._context.database.transaction() as transaction:
                if self._has_row_sources:
                    lock_all_sources(transaction)
                else:
                    lock_source(transaction, self._options.source)
                if not layouts.is_current(transaction):
                    return None
                batches = chain(first_batches, batches)
                return self._store_batches(
                    transaction, extract, batches, layouts, validator, save_state
                )
        except _OutdatedLoadError:
            return None

    def _store_batches(
        self,
        transaction: Transaction,
        extract: Extract,
        batches: Iterable[Chunk],
        layouts: LayoutCache,
        validator: Validator,
        save_state: Callable[[Transaction], bool],
    ) -> LoadResult:
        source, options = self._source, self._options
        load_id, key_digest = transaction.execute(
            "loads.start",
            run_id=self._context.run_id,
            source=options.source,
            name=source.name,
            digest=source.digest,
            prefix_digests=extract.prefix_digests,
            layout=extract.layout.model_dump() if extract.layout else None,
        ).one()
        writer = ReviewWriter(
            transaction, load_id, extract.layout.columns if extract.layout else {}
        )
        identifier = RowIdentifier(
            self._context.database, options.source, source.digest, key_digest, self._has_row_sources
        )
        read_count = self._write_batches(batches, identifier, validator, writer)
        traits = InputTraits(
            signatures=layouts.list_signatures() or [""],
            overwrite=options.overwrite,
            has_stable_ids=extract.has_stable_ids,
            is_file=source.digest is not None,
            is_known_input=identifier.is_known_input,
            constants=frozenset(options.reading.constant or ()),
        )
        finisher = LoadFinisher(transaction, writer.written, traits)
        row_counts = finisher.prepare_changes(read_count).model_dump()

        if not (finisher.acquire_loading_lock() and save_state(transaction)):
            raise _OutdatedLoadError
        finisher.apply_changes()
        notes = [*extract.notes, *validator.notes, *finisher.notes]
        transaction.execute(
            "loads.finish",
            id=load_id,
            recipe=self._recipe,
            validation={"results": [result.model_dump() for result in validator.results]},
            notes=notes,
            **row_counts,
        )
        return LoadResult(
            name=source.name,
            source=options.source,
            load=load_id,
            notes=notes,
            validation=validator.results,
            **row_counts,
        )

    def _write_batches(
        self,
        batches: Iterable[Chunk],
        identifier: RowIdentifier,
        validator: Validator,
        writer: ReviewWriter,
    ) -> int:
        """Prepare each batch while Postgres stores the previous one. Return the row count."""
        decorate = self._context.step_decorator
        validate, clean = decorate(validator.validate), decorate(clean_rows)
        write = decorate(writer.write)
        read_count = 0
        with writer, track_progress(f"Loading {self._source.name}") as advance:
            for batch in batches:
                rows = identifier.identify_rows(self._add_source_column(batch), batch)
                reasons = pc.coalesce(_find_uncorrected_rejects(rows), validate(rows))
                is_valid = reasons.is_null()
                # A filter copies every column, even if it keeps every row.
                valid_rows = clean(rows if pc.all(is_valid).as_py() else rows.filter(is_valid))
                invalid_rows = rows.append_column("reason", reasons).filter(reasons.is_valid())
                malformed_rows = identifier.identify_malformed_rows(batch.malformed)
                write(valid_rows, invalid_rows, malformed_rows)
                read_count += len(rows) + len(batch.malformed)
                advance(len(rows) + len(batch.malformed))
            writer.flush()
        return read_count

    def _add_source_column(self, batch: Chunk) -> pa.Table:
        """Append `source`. A row from an export keeps the source of its review or reject."""
        rows = batch.rows
        if _has_row_sources(batch) and not self._has_row_sources:
            self._has_row_sources = True
            raise _OutdatedLoadError
        sources = rows["row_source"]
        if reject_ids := rows["reject_id"].drop_null().to_pylist():
            # The load's own transaction is in use by the writer's thread.
            with self._context.database.transaction() as transaction:
                rejects = transaction.fetch_rows("rejects.get_sources", ids=reject_ids)
            source_by_id = {reject["id"]: reject["source"] for reject in rejects}
            sources = pa.array(map(source_by_id.get, rows["reject_id"].to_pylist()), pa.string())
        return rows.append_column("source", sources.fill_null(self._options.source))


def _has_row_sources(batch: Chunk) -> bool:
    return any(
        batch.rows[name].null_count < len(batch.rows) for name in ("row_source", "reject_id")
    )


def _find_uncorrected_rejects(rows: pa.Table) -> pa.Array:
    """Return a reason for each exported reject that still has no text or rating, else null."""
    is_empty = pc.and_(rows["text"].is_null(), rows["rating"].is_null())
    is_uncorrected = pc.and_(is_empty, rows["reject_id"].is_valid()).combine_chunks()
    return pc.if_else(is_uncorrected, "The row has not been corrected", None)
