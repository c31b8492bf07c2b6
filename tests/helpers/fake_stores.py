"""The documented responses of each store's API, over a mutable list of reviews."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from helpers.http_server import Response

PACIFIC = timezone(timedelta(hours=-7))
FIRST_TIME = datetime(2026, 1, 1, 12, tzinfo=UTC)


@dataclass
class FakeReview:
    id: int
    text: str
    created_at: datetime
    updated_at: datetime
    author: str = "Ann"
    rating: int = 5


@cache
def get_private_key(algorithm):
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, 2048)


def get_key_pem(algorithm):
    encoding, key_format = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = get_private_key(algorithm)
    return key.private_bytes(encoding, key_format, serialization.NoEncryption()).decode()


def decode_token(token, algorithm, audience):
    key = jwt.Key.load(get_private_key(algorithm).public_key(), algorithm)
    claims = jwt.decode(token, key, [algorithm], audience=audience)
    assert claims["exp"] - claims["iat"] <= 1200
    return claims


class FakeStore:
    """`failures` maps the index of a request for reviews to the response that replaces it."""

    def __init__(self, serve_http):
        self.reviews, self.failures, self.requests = [], {}, []
        self.server = serve_http(self.respond)

    def add_reviews(self, count):
        """Add reviews, each six hours after the one before."""
        for id in range(len(self.reviews), len(self.reviews) + count):
            time = FIRST_TIME + timedelta(hours=6 * id)
            self.reviews.append(FakeReview(id, f"Review {id}", time, time))

    def respond(self, request):
        self.requests.append(request)
        return self.failures.pop(len(self.requests) - 1, None) or self.list_reviews(request)

    def get_page(self, before_id, size, sort_field="updated_at"):
        """Return the reviews that follow the one with `before_id`, and whether there are more."""
        reviews = sorted(self.reviews, key=lambda r: getattr(r, sort_field), reverse=True)
        start = 0 if before_id is None else [r.id for r in reviews].index(int(before_id)) + 1
        return reviews[start : start + size], start + size < len(reviews)

    def get_key(self):
        return "unused"


class FakeAppStoreFeed(FakeStore):
    arguments = ("--app-store", "id42", "--countries", "FR")
    page_size = 50

    def list_reviews(self, request):
        _, _, _, _, page, app, order, suffix = request.path.split("/")
        page_number = int(page.removeprefix("page="))
        assert (app, order, suffix) == ("id=42", "sortby=mostrecent", "json")
        assert page_number <= 10
        reviews = self.get_page(None, 50 * page_number)[0][50 * (page_number - 1) :]
        entries = [
            {
                "author": {"name": {"label": review.author}},
                "updated": {"label": review.updated_at.astimezone(PACIFIC).isoformat()},
                "im:rating": {"label": str(review.rating)},
                "im:version": {"label": "4.2"},
                "id": {"label": str(review.id)},
                "title": {"label": "Title"},
                "content": {"label": review.text, "attributes": {"type": "text"}},
            }
            for review in reviews
        ]
        if len(entries) > 1:
            return {"feed": {"entry": [{"im:name": {"label": "App"}, "id": {}}, *entries]}}
        return {"feed": {"entry": entries[0]} if entries else {}}


class FakeAppStoreConnect(FakeStore):
    arguments = (
        *("--app-store-connect", "42", "--key-variable", "STORE_KEY"),
        *("--key-id", "KEY1", "--issuer-id", "team-1"),
    )
    page_size = 200
    link_base_url = None

    def get_key(self):
        return get_key_pem("ES256")

    def list_reviews(self, request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        self.claims = decode_token(token, "ES256", "appstoreconnect-v1")
        assert jwt.get_unverified_header(token)["kid"] == "KEY1"
        assert (request.path, request.query["sort"]) == (
            "/v1/apps/42/customerReviews",
            "-createdDate",
        )
        reviews, has_more = self.get_page(
            request.query.get("cursor"), int(request.query["limit"]), "created_at"
        )
        data = [
            {
                "type": "customerReviews",
                "id": str(review.id),
                "attributes": {
                    "rating": review.rating,
                    "title": "Title",
                    "body": review.text,
                    "reviewerNickname": review.author,
                    "createdDate": review.created_at.astimezone(PACIFIC).isoformat(),
                    "territory": "DEU",
                },
            }
            for review in reviews
        ]
        links = {}
        if has_more:
            query = urlencode(request.query | {"cursor": reviews[-1].id})
            links["next"] = f"{self.link_base_url or self.server.url}{request.path}?{query}"
        return {"data": data, "links": links}


class FakeGooglePlay(FakeStore):
    arguments = ("--google-play", "com.example.app", "--key-variable", "STORE_KEY")
    page_size = 100
    token_lifetime_seconds = 3599

    def get_key(self):
        return json.dumps(
            {
                "type": "service_account",
                "client_email": "reader@example.com",
                "private_key": get_key_pem("RS256"),
                "token_uri": f"{self.server.url}/token",
            }
        )

    def respond(self, request):
        if request.path != "/token":
            return super().respond(request)
        assert request.form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        claims = decode_token(request.form["assertion"], "RS256", f"{self.server.url}/token")
        if claims["iss"] != "reader@example.com":
            return Response(400, {"error": "invalid_grant"})
        assert claims["scope"] == "https://www.googleapis.com/auth/androidpublisher"
        return {"access_token": "access-1", "expires_in": self.token_lifetime_seconds}

    def list_reviews(self, request):
        assert request.headers["Authorization"] == "Bearer access-1"
        assert request.path == "/androidpublisher/v3/applications/com.example.app/reviews"
        reviews, has_more = self.get_page(
            request.query.get("token"), int(request.query["maxResults"])
        )
        entries = [
            {
                "reviewId": str(review.id),
                "authorName": review.author,
                "comments": [
                    {
                        "userComment": {
                            "text": f"Title\t{review.text}",
                            "lastModified": {"seconds": f"{review.updated_at.timestamp():.0f}"},
                            "starRating": review.rating,
                            "reviewerLanguage": "iw_IL",
                            "appVersionName": "4.2",
                            "device": "pixel",
                            "thumbsUpCount": len(self.requests),
                        }
                    },
                    {"developerComment": {"text": "Thank you"}},
                ],
            }
            for review in reviews
        ]
        paging = {"tokenPagination": {"nextPageToken": str(reviews[-1].id)}} if has_more else {}
        return {"reviews": entries, **paging} if entries else {}


class FakeSteam(FakeStore):
    arguments = ("--steam", "42")
    page_size = 100

    def list_reviews(self, request):
        query = dict(request.query)
        cursor, size = query.pop("cursor"), int(query.pop("num_per_page"))
        assert request.path == "/appreviews/42"
        assert query == {
            **{"json": "1", "filter": "updated", "language": "all", "purchase_type": "all"},
            "filter_offtopic_activity": "0",
        }
        reviews, _ = self.get_page(None if cursor == "*" else cursor.removesuffix("+/="), size)
        entries = [
            {
                "recommendationid": str(review.id),
                "author": {"steamid": review.author},
                "language": "german" if review.id else "schinese",
                "review": review.text,
                "timestamp_created": int(review.created_at.timestamp()),
                "timestamp_updated": int(review.updated_at.timestamp()),
                "voted_up": review.rating > 3,
                "votes_up": len(self.requests),
                "steam_purchase": True,
            }
            for review in reviews
        ]
        next_cursor = f"{reviews[-1].id}+/=" if reviews else cursor
        return {"success": 1, "reviews": entries, "cursor": next_cursor}
