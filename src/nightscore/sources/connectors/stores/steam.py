"""The public user reviews of a Steam app."""

from datetime import UTC, datetime, timedelta
from typing import Any

from nightscore.errors import InputError
from nightscore.sources.connectors.stores.base import Page, Review, Store
from nightscore.sources.vocabulary.language_codes import parse_language

# The defaults omit other languages, copies not bought on Steam, and periods marked as off topic.
_PARAMETERS: dict[str, str | int] = {
    "json": 1,
    "filter": "updated",
    "language": "all",
    "purchase_type": "all",
    "filter_offtopic_activity": 0,
    "num_per_page": 100,
}
_METADATA_NAMES = ("steam_purchase", "received_for_free", "written_during_early_access")


class Steam(Store):
    """Lists an app's whole history by modification time, so edits need no full scan."""

    default_base_url = "https://store.steampowered.com"
    id_path = "recommendationid"
    author_path = "author.steamid"
    overlap = timedelta(hours=1)
    full_scan_interval = None

    def fetch_page(self, stream: str, cursor: str | None) -> Page:
        response = self.client.fetch_json(
            f"{self._base_url}/appreviews/{self.config.app}",
            params=_PARAMETERS | {"cursor": cursor or "*"},
        )
        if response.get("success", 1) != 1:
            raise InputError(
                f"Steam reported a failed query. Check that {self.config.app} is the app's id."
            )
        entries = response.get("reviews") or []
        return self.build_page(entries, _parse_entry, response.get("cursor") if entries else None)


def _parse_entry(entry: Any) -> Review:
    created_at = entry["timestamp_created"]
    return Review(
        text=entry.get("review"),
        reviewed_at=datetime.fromtimestamp(int(created_at), UTC),
        updated_at=datetime.fromtimestamp(int(entry.get("timestamp_updated") or created_at), UTC),
        label=entry.get("voted_up"),
        language=parse_language(entry.get("language") or ""),
        metadata={name: entry[name] for name in _METADATA_NAMES if name in entry},
    )
