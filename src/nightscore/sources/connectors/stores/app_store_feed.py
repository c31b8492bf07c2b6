"""The App Store's public customer reviews feed, which has one stream for each country."""

from functools import partial
from typing import Any

from nightscore.sources.connectors.stores.base import Page, Review, Scan, Store

_LAST_PAGE = 10


class AppStoreFeed(Store):
    """Lists the latest 500 reviews of any app, in ten pages. The cursor is the page number."""

    default_base_url = "https://itunes.apple.com"
    id_path = "id.label"
    author_path = "author.name.label"

    @property
    def streams(self) -> list[str]:
        return self.config.countries or []

    def fetch_page(self, stream: str, cursor: str | None) -> Page:
        page_number = int(cursor or 1)
        response = self.client.fetch_json(
            f"{self._base_url}/{stream}/rss/customerreviews/page={page_number}"
            f"/id={self.config.app}/sortby=mostrecent/json"
        )
        entries = response.get("feed", {}).get("entry") or []
        # The feed is converted from XML, so a single entry is not in a list.
        entries = [entries] if isinstance(entries, dict) else entries
        # The first entry may describe the app.
        entries = [entry for entry in entries if "im:rating" in entry or "content" in entry]
        next_cursor = str(page_number + 1) if entries and page_number < _LAST_PAGE else None
        return self.build_page(entries, partial(_parse_entry, stream), next_cursor)

    def describe_gap(self, stream: str, scan: Scan, last_cursor: str | None, page: Page) -> str:
        if last_cursor != str(_LAST_PAGE) or not page.sort_times:
            return ""
        oldest_at = min(page.sort_times)
        if scan.previous_newest_at is None:
            missing = f"Any reviews in {stream} before {oldest_at:%Y-%m-%d} are missing"
        elif oldest_at > scan.previous_newest_at:
            missing = (
                f"There is a gap: reviews in {stream} from {scan.previous_newest_at:%Y-%m-%d} to "
                f"{oldest_at:%Y-%m-%d} may be missing"
            )
        else:
            return ""
        return (
            f"{missing}, because the feed lists only the latest 500. For your own app, "
            "--app-store-connect lists them all, as a source of its own. Otherwise run more often."
        )

    def describe_refusal(self, status: int) -> str:
        return f"Check that {self.config.app} is the app's id, and that the country has a store."


def _parse_entry(country: str, entry: Any) -> Review:
    def get_label(name: str) -> Any:
        return entry.get(name, {}).get("label")

    return Review(
        title=get_label("title"),
        text=get_label("content"),
        reviewed_at=get_label("updated"),
        updated_at=get_label("updated"),
        rating=get_label("im:rating"),
        country=country.upper(),
        app_version=get_label("im:version"),
    )
