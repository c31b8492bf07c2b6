"""Sends the report once for each tick of `Settings.digest_cron`."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from nightscore.errors import InputError
from nightscore.settings import Settings
from nightscore.sql.database import Database
from nightscore.tasks.monitoring.delivery import raise_for_problems, send_once
from nightscore.tasks.monitoring.destinations import Route, list_destinations
from nightscore.tasks.monitoring.notifier import AlertDeliveryError
from nightscore.tasks.report.build import build_report
from nightscore.tasks.report.formats import format_chat_quote, format_text

_MAX_PRODUCTS = 10


def send_due_digest(database: Database, now: datetime | None = None) -> int:
    """Send the digest of the latest tick to each URL that has not received it.

    Returns:
        The number of URLs that it was sent to. Without `digest_cron`, that is 0.

    Raises:
        InputError: `digest_cron` is invalid, or no URL is set.
        AlertDeliveryError: A URL failed. The next call retries only that one.
    """
    settings = database.settings
    if not settings.digest_cron:
        return 0
    tick = _get_latest_tick(settings, now or datetime.now(UTC))
    if not (destinations := list_destinations(settings)):
        raise InputError("digest_cron is set, but no alert URL is. Set NIGHTSCORE_ALERT_URL.")
    event = f"digest:{tick.astimezone(UTC).isoformat()}"
    with database.transaction() as transaction:
        transaction.execute("alerts.insert_digest", event=event)

    @cache
    def format_digest(route: Route) -> str:
        with database.transaction() as transaction, suppress(InputError):
            report = build_report(transaction, source=route.source, product=route.product)
            quote_formatter = format_chat_quote if settings.alert_quotes else None
            return format_text(report, quote_formatter=quote_formatter, max_products=_MAX_PRODUCTS)
        return f"No review matches the rule for {', '.join(filter(None, route))}."

    sent_count, problems = 0, {}
    for destination in destinations:
        routes = [Route()] if Route() in destination.routes else destination.routes

        def build_body(_: list[str], routes: list[Route] = routes) -> str:
            return "\n\n".join(map(format_digest, routes))

        try:
            sent_count += send_once(database, destination, [event], build_body, is_warning=False)
        except AlertDeliveryError as error:
            problems[destination.name] = str(error)
    raise_for_problems("The digest", problems)
    return sent_count


def _get_latest_tick(settings: Settings, now: datetime) -> datetime:
    from cronsim import CronSim, CronSimError

    # The microsecond makes a tick at exactly `now` count as due.
    local_now = now.astimezone(settings.time_zone or UTC).replace(microsecond=1)
    try:
        return next(CronSim(settings.digest_cron or "", local_now, reverse=True))
    except CronSimError, StopIteration:
        raise InputError(
            f"Invalid digest_cron={settings.digest_cron!r}. Set NIGHTSCORE_DIGEST_CRON to a cron "
            "expression, such as '0 8 * * 1'."
        ) from None
