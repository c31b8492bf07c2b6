"""Looks up the layouts of a source's earlier loads."""

from nightscore.sources.inference.layout import Layout
from nightscore.sql.database import Database
from nightscore.sql.transaction import Transaction


class LayoutCache:
    """Caches the layouts that one extraction used, so that they can be verified under the lock."""

    def __init__(self, database: Database, source: str) -> None:
        self._database = database
        self._source = source
        self._layouts: dict[str, Layout | None] = {}

    def get_layout(self, signature: str) -> Layout | None:
        """Return the layout of the latest load whose columns have `signature`, if there is one."""
        if signature not in self._layouts:
            with self._database.transaction() as transaction:
                self._layouts[signature] = self._fetch_layout(transaction, signature)
        return self._layouts[signature]

    def list_signatures(self) -> list[str]:
        """Return the signatures that have been looked up."""
        return list(self._layouts)

    def is_current(self, transaction: Transaction) -> bool:
        """Return whether every cached layout still equals the stored one."""
        return all(
            self._fetch_layout(transaction, signature) == layout
            for signature, layout in self._layouts.items()
        )

    def _fetch_layout(self, transaction: Transaction, signature: str) -> Layout | None:
        layout = transaction.fetch_value(
            "loads.get_latest_layout", source=self._source, signature=signature
        )
        return Layout.model_validate(layout) if layout else None
