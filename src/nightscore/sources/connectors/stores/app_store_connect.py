"""The customer reviews of the App Store Connect API, for a developer's own apps."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pycountry

from nightscore.sources.connectors.stores.base import Page, Review, Store
from nightscore.sources.connectors.stores.credentials import read_key, sign_token


class AppStoreConnect(Store):
    """Lists an app's whole history by creation time. The cursor is the query of `links.next`."""

    default_base_url = "https://api.appstoreconnect.apple.com"
    id_path = "id"
    author_path = "attributes.reviewerNickname"

    def fetch_page(self, stream: str, cursor: str | None) -> Page:
        response = self.client.fetch_json(
            f"{self._base_url}/v1/apps/{self.config.app}/customerReviews",
            params={"limit": 200, "sort": "-createdDate", **dict(parse_qsl(cursor))},
            get_token=self._create_token,
        )
        # The link's host is ignored, so that the token goes only to the configured one.
        next_query = urlsplit((response.get("links") or {}).get("next") or "").query
        return self.build_page(response.get("data") or [], _parse_entry, next_query or None)

    def describe_refusal(self, status: int) -> str:
        if status == 401:
            return (
                f"Check that --key-id and --issuer-id match the key in {self.config.key_variable}."
            )
        return f"Check that the key's role may read the customer reviews of app {self.config.app}."

    def _create_token(self) -> str:
        variable, issuer_id = self.config.key_variable or "", self.config.issuer_id
        # A team key has an issuer, and an individual key has none.
        identity = {"iss": issuer_id} if issuer_id else {"sub": "user"}
        return sign_token(
            {**identity, "aud": "appstoreconnect-v1"},
            read_key(variable),
            algorithm="ES256",
            key_id=self.config.key_id,
            variable=variable,
        )


def _parse_entry(entry: Any) -> Review:
    attributes = entry["attributes"]
    territory = attributes.get("territory")
    country = pycountry.countries.get(alpha_3=territory) if territory else None
    return Review(
        title=attributes.get("title"),
        text=attributes.get("body"),
        reviewed_at=attributes.get("createdDate"),
        rating=attributes.get("rating"),
        country=country.alpha_2 if country else territory,
    )
