"""The client that all pages and sessions share."""

from nightscore.api.client import Client

_client: Client


def set_client(client: Client) -> None:
    """Set the client of every session. Call this before the server starts."""
    global _client
    _client = client


def get_client() -> Client:
    """Return the client that `set_client` was given."""
    return _client
