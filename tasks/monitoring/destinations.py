"""The URLs that alerts and digests are sent to, and the rules that route to them."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from nightscore.settings import Settings
from nightscore.tasks.monitoring.notifier import Notifier, create_notifier


class Route(NamedTuple):
    """The filters of a rule. None matches any value."""

    source: str | None = None
    product: str | None = None


@dataclass
class Destination:
    """One URL. `name` identifies it in messages, and holds no part of it."""

    name: str
    url: str = field(repr=False)
    notifier: Notifier = field(repr=False)
    routes: list[Route] = field(default_factory=list)

    @cached_property
    def url_hash(self) -> str:
        """Identifies the URL in `alert_deliveries`. It is slow, since a URL may hold a password."""
        return hashlib.scrypt(self.url.encode(), salt=b"nightscore", n=2**14, r=8, p=1).hex()[:32]


def has_destinations(settings: Settings) -> bool:
    """Return whether any URL is set."""
    return bool(settings.alert_url or settings.alert_rules)


def list_destinations(settings: Settings) -> list[Destination]:
    """Return each distinct URL of `alert_url` and `alert_rules`.

    Raises:
        InputError: A URL cannot be used.
    """
    if not has_destinations(settings):
        return []
    from apprise.utils.parse import parse_urls

    entries = [("alert_url", settings.alert_url, Route())] if settings.alert_url else []
    entries += [
        (f"alert_rules[{index}]", rule.url, Route(rule.source, rule.product))
        for index, rule in enumerate(settings.alert_rules)
    ]
    destinations: dict[str, Destination] = {}
    for setting_name, secret, route in entries:
        urls = parse_urls(secret.get_secret_value()) or [""]  # type: ignore[no-untyped-call]
        for number, url in enumerate(urls, 1):
            if url not in destinations:
                name = f"URL {number} of {setting_name}" if len(urls) > 1 else setting_name
                notifier = create_notifier(url, name)
                destinations[url] = Destination(f"{name} ({notifier.service})", url, notifier)
            destinations[url].routes.append(route)
    return list(destinations.values())


def select_destinations(
    destinations: list[Destination], source: str | None, product: str | None
) -> list[Destination]:
    """Return the destinations of an alert. `source` is None if it concerns the whole pipeline."""
    matching = [
        destination
        for destination in destinations
        if any(
            route.source in (None, source) and route.product in (None, product)
            for route in destination.routes
        )
    ]
    # A failed run must reach somebody, even if every URL has a filter.
    return matching if matching or source is not None else destinations
