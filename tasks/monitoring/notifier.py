"""Sends one message to one URL: through Apprise, or as JSON to a plain webhook."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from nightscore.errors import InputError, NightscoreError
from nightscore.tasks.report.escaping import escape_chat

_TITLE = "nightscore"
_TIMEOUT_SECONDS = 10


class AlertDeliveryError(NightscoreError):
    """A notification service did not accept a message."""


@dataclass(frozen=True)
class Notifier:
    """The sender of one URL. `service` is the name of its kind, such as "Slack"."""

    service: str
    post: Callable[[str, bool], None]

    def send(self, body: str, *, is_warning: bool = True) -> None:
        """Send `body` as plain text, or raise `AlertDeliveryError`."""
        self.post(escape_chat(body), is_warning)


def create_notifier(url: str, setting_name: str) -> Notifier:
    """Return the notifier of `url`, or raise an `InputError` that names `setting_name`."""
    from apprise import Apprise, OverflowMode

    # Apprise can log the URL, which holds a secret.
    logging.getLogger("apprise").propagate = False
    if (plugin := Apprise.instantiate(url)) and plugin.enabled:
        # By default, a long message is sent whole, and the service refuses it.
        if plugin.overflow_mode == OverflowMode.UPSTREAM:
            plugin.overflow_mode = OverflowMode.SPLIT
        return Notifier(str(plugin.service_name), partial(_post_with_apprise, plugin))
    if _is_webhook_url(url):
        return Notifier("webhook", partial(_post_to_webhook, url))
    raise InputError(
        f"{setting_name} cannot be used: its scheme is unknown, or a required part is missing. "
        "Set it to an https:// webhook, or to an Apprise URL such as slack://A/B/C. "
        "The value is not shown, since it may hold a secret."
    )


def _is_webhook_url(url: str) -> bool:
    import httpx

    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    has_address = bool(parsed.host) and (parsed.port or 0) < 2**16 and " " not in url
    return parsed.scheme in ("http", "https") and has_address


def _post_with_apprise(plugin: Any, body: str, is_warning: bool) -> None:
    from apprise import Apprise, NotifyFormat, NotifyType

    notify_type = NotifyType.WARNING if is_warning else NotifyType.INFO
    if not Apprise(plugin).notify(body, _TITLE, notify_type, NotifyFormat.TEXT):
        raise AlertDeliveryError("the service was unreachable, or refused the message")


def _post_to_webhook(url: str, body: str, is_warning: bool) -> None:
    import httpx

    # `message` is the key of Apprise's json://, and `text` that of Slack-compatible webhooks.
    message_type = "warning" if is_warning else "info"
    payload = {"title": _TITLE, "type": message_type, "message": body, "text": body}
    # httpx logs each request's URL.
    logger, drop_record = logging.getLogger("httpx"), lambda _: False
    logger.addFilter(drop_record)
    try:
        response = httpx.post(url, json=payload, timeout=_TIMEOUT_SECONDS)
    except httpx.HTTPError as error:
        raise AlertDeliveryError(f"the request failed with {type(error).__name__}") from None
    finally:
        logger.removeFilter(drop_record)
    if not response.is_success:
        raise AlertDeliveryError(f"the response had HTTP status {response.status_code}")
