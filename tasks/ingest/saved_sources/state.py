"""The `StateStore`s that keep a saved source's state in its row."""

from datetime import timedelta
from typing import Any

from nightscore.sources.base import SourceState
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction
from nightscore.tasks.ingest.saved_sources.definitions import SourceDefinition

# A full extraction finds the rows that were committed too late for the cursor's overlap.
_FULL_EXTRACTION_INTERVAL = timedelta(days=7)


class SavedStateStore:
    """Keeps any state as JSON, and saves it only if the row is unchanged since it was read."""

    def __init__(self, database: Database, definition: SourceDefinition) -> None:
        self._database = database
        self._definition = definition
        self._row_version: str | None = None

    @property
    def is_obsolete(self) -> bool:
        """Whether `read_state` found the source removed or redefined, so that no state is saved."""
        return self._row_version is None

    def read_state(self) -> SourceState:
        """Return the saved state."""
        state: SourceState = self._read_row().get("state", {})
        return state

    def save_state(self, transaction: Transaction, next_state: SourceState) -> bool:
        """Save `next_state`, unless the row was written after `read_state`."""
        return self._update_row(transaction, "sources.save_state", state=dict(next_state))

    def _read_row(self) -> dict[str, Any]:
        with self._database.transaction() as transaction:
            row = transaction.fetch_row("sources.get_state", **self._definition.model_dump()) or {}
        self._row_version = row.get("row_version")
        return row

    def _update_row(self, transaction: Transaction, query_name: str, **values: Any) -> bool:
        identity = {"name": self._definition.name, "row_version": self._row_version}
        return (
            self.is_obsolete or transaction.execute(query_name, **identity, **values).rowcount > 0
        )


class QueryCursorStore(SavedStateStore):
    """Keeps the cursor of a query, and withholds it when a full extraction is due."""

    _is_full_extraction = True

    def read_state(self) -> SourceState:
        row = self._read_row()
        age = row.get("full_pass_age")
        cursor = row["cursor"] if age is not None and age < _FULL_EXTRACTION_INTERVAL else None
        self._is_full_extraction = cursor is None
        return {"cursor": cursor}

    def save_state(self, transaction: Transaction, next_state: SourceState) -> bool:
        return self._update_row(
            transaction,
            "sources.save_cursor",
            cursor=next_state["cursor"],
            is_full_extraction=self._is_full_extraction,
        )
