"""The reviews of the Google Play Developer API, for a developer's own apps."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ValidationError

from nightscore.errors import InputError
from nightscore.sources.connectors.stores.base import Page, Review, Scan, Store
from nightscore.sources.connectors.stores.credentials import read_key, sign_token
from nightscore.sources.http_client import HttpStatusError
from nightscore.sources.vocabulary.language_codes import parse_language

_WINDOW = timedelta(days=7)
_SCOPE = "https://www.googleapis.com/auth/androidpublisher"
_TOKEN_RENEWAL_MARGIN_SECONDS = 60
_METADATA_NAMES = ("device", "androidOsVersion", "appVersionCode")


class _ServiceAccountKey(BaseModel):
    client_email: str
    private_key: str
    private_key_id: str | None = None
    token_uri: str = "https://oauth2.googleapis.com/token"


class GooglePlay(Store):
    """Lists the reviews that were written or edited in the last week, by modification time."""

    default_base_url = "https://androidpublisher.googleapis.com"
    id_path = "reviewId"
    author_path = "authorName"
    # Every other day, so that a review that is published late is read before it leaves the window.
    full_scan_interval = timedelta(hours=36)

    _access_token = ""
    _renew_at = float("-inf")

    def fetch_page(self, stream: str, cursor: str | None) -> Page:
        response = self.client.fetch_json(
            f"{self._base_url}/androidpublisher/v3/applications/{self.config.app}/reviews",
            params={"maxResults": 100, **({"token": cursor} if cursor else {})},
            get_token=self._get_access_token,
        )
        next_cursor = (response.get("tokenPagination") or {}).get("nextPageToken")
        return self.build_page(response.get("reviews") or [], _parse_entry, next_cursor or None)

    def describe_gap(self, stream: str, scan: Scan, last_cursor: str | None, page: Page) -> str:
        window_start = datetime.now(UTC) - _WINDOW
        if scan.previous_read_at is None:
            missing = f"Any reviews before {window_start:%Y-%m-%d} are missing"
        elif scan.previous_read_at < window_start:
            missing = (
                f"There is a gap: reviews from {scan.previous_read_at:%Y-%m-%d} to "
                f"{window_start:%Y-%m-%d} may be missing"
            )
        else:
            return ""
        return (
            f"{missing}, because Google Play lists only the last week. Download the CSV reviews "
            "report from Play Console, and load its rows of that period with `nightscore ingest`."
        )

    def describe_refusal(self, status: int) -> str:
        return (
            f"Check that {self.config.app} is the package name, that the Google Play Android "
            "Developer API is enabled, and that the service account may reply to reviews."
        )

    def _get_access_token(self) -> str:
        if time.monotonic() >= self._renew_at:
            response = self._request_access_token(self.config.key_variable or "")
            self._access_token = response["access_token"]
            lifetime_seconds = float(response.get("expires_in", 3600))
            self._renew_at = time.monotonic() + lifetime_seconds - _TOKEN_RENEWAL_MARGIN_SECONDS
        return self._access_token

    def _request_access_token(self, variable: str) -> Any:
        """Exchange a signed assertion for an access token, as in RFC 7523."""
        try:
            key = _ServiceAccountKey.model_validate_json(read_key(variable))
        except ValidationError:
            raise InputError(
                f"{variable} does not hold a service account's JSON key, with `client_email` and "
                "`private_key`. Create one in the Google Cloud console."
            ) from None
        assertion = sign_token(
            {"iss": key.client_email, "scope": _SCOPE, "aud": key.token_uri},
            key.private_key,
            algorithm="RS256",
            key_id=key.private_key_id,
            variable=variable,
        )
        form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
        try:
            return self.client.fetch_json(key.token_uri, form=form)
        except HttpStatusError as error:
            raise InputError(
                f"Google refused the key in {variable} with HTTP {error.status}. Check that the "
                "key is still active and that this machine's clock is correct."
            ) from None


def _parse_entry(entry: Any) -> Review:
    # The other comments are the developer's replies.
    comment, *_ = (item["userComment"] for item in entry["comments"] if "userComment" in item)
    # A title, which only old reviews have, precedes the text and a tab.
    title, tab, text = (comment.get("originalText") or comment.get("text") or "").partition("\t")
    modified_at = datetime.fromtimestamp(int(comment["lastModified"]["seconds"]), UTC)
    return Review(
        title=title if tab else None,
        text=text if tab else title,
        reviewed_at=modified_at,
        updated_at=modified_at,
        rating=comment.get("starRating"),
        app_version=comment.get("appVersionName"),
        language=parse_language(comment.get("reviewerLanguage") or ""),
        metadata={name: comment[name] for name in _METADATA_NAMES if name in comment},
    )
