"""Delivers the queued alerts, and records each delivery for its URL."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from nightscore.errors import InputError
from nightscore.results.monitoring import Delivery
from nightscore.results.report import Quote
from nightscore.settings import Settings
from nightscore.sql.database import Database
from nightscore.tasks.monitoring.destinations import (
    Destination,
    list_destinations,
    select_destinations,
)
from nightscore.tasks.monitoring.notifier import AlertDeliveryError
from nightscore.tasks.report.escaping import to_single_line
from nightscore.tasks.report.formats import format_chat_quote
from nightscore.tasks.report.quotes import shorten_passage

# Alerts are batched up to this length, which is under Discord's limit of 2,000 characters.
_MAX_NOTIFICATION_LENGTH = 1800
_MAX_CONSECUTIVE_FAILURES = 3
_SEPARATOR = "\n\n"


def deliver_alerts(database: Database, destinations: list[Destination]) -> None:
    """Send each unsent alert to those of its URLs that have not accepted it.

    Raises:
        AlertDeliveryError: A URL failed. The others have received their alerts.
    """
    with database.transaction() as transaction:
        alerts = transaction.execute("alerts.select_unsent").all()
        bodies = {}
        for alert in alerts:
            lines = [to_single_line(alert.message)]
            if alert.review_ids and database.settings.alert_quotes:
                quotes = transaction.fetch_results(
                    "alerts.select_quotes", Quote, review_ids=alert.review_ids, topics=alert.topics
                )
                for quote in quotes:
                    shortened = quote.model_copy(update={"passage": shorten_passage(quote.passage)})
                    lines.append(format_chat_quote(shortened))
            bodies[alert.event] = _truncate_body("\n".join(lines))
    routed = [(a, select_destinations(destinations, a.source, a.product)) for a in alerts]
    problems = {}
    for destination in destinations:
        pending = {
            alert.event: bodies[alert.event]
            for alert, recipients in routed
            if destination in recipients and destination.url_hash not in alert.url_hashes
        }
        if problem := _deliver_to_destination(database, destination, pending):
            problems[destination.name] = problem
    with database.transaction() as transaction:
        for alert, recipients in routed:
            url_hashes = [destination.url_hash for destination in recipients]
            transaction.execute("alerts.mark_sent", event=alert.event, url_hashes=url_hashes)
    raise_for_problems("An alert", problems)


def send_once(
    database: Database,
    destination: Destination,
    events: list[str],
    build_body: Callable[[list[str]], str],
    *,
    is_warning: bool = True,
) -> bool:
    """Send one notification for those of `events` that `destination` has not accepted, if any.

    The deliveries are recorded only if the service accepts it. A concurrent call waits for that.
    """
    with database.transaction() as transaction:
        claimed = transaction.fetch_column(
            "alerts.claim_deliveries", events=events, url_hash=destination.url_hash
        )
        if claimed:
            body = build_body([event for event in events if event in claimed])
            destination.notifier.send(body, is_warning=is_warning)
    return bool(claimed)


def raise_for_problems(subject: str, problems: dict[str, str]) -> None:
    """Raise `AlertDeliveryError` if any destination has a problem."""
    if problems:
        causes = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
        raise AlertDeliveryError(
            f"{subject} was not delivered to {causes}. The next run retries it, and "
            "`nightscore alerts test` checks each URL."
        )


def send_unrecorded_alert(destinations: list[Destination], message: str) -> bool:
    """Send an alert about the pipeline without the database. Return whether a URL accepted it."""
    is_sent = False
    for destination in select_destinations(destinations, None, None):
        with suppress(AlertDeliveryError):
            destination.notifier.send(_truncate_body(to_single_line(message)))
            is_sent = True
    return is_sent


def send_test_alert(settings: Settings) -> list[Delivery]:
    """Send a test message to every URL, and return the outcome of each."""
    if not (destinations := list_destinations(settings)):
        raise InputError("No alert URL is set. Set NIGHTSCORE_ALERT_URL, or `alert_rules`.")
    deliveries = []
    for destination in destinations:
        problem = None
        try:
            destination.notifier.send("This is a test alert from nightscore.", is_warning=False)
        except AlertDeliveryError as error:
            problem = str(error)
        deliveries.append(Delivery(destination=destination.name, problem=problem))
    return deliveries


def _deliver_to_destination(
    database: Database, destination: Destination, bodies: dict[str, str]
) -> str | None:
    """Send `bodies`, which are keyed by event. Return the first problem if any stays unsent."""

    def join_bodies(events: list[str]) -> str:
        return _SEPARATOR.join(bodies[event] for event in events)

    def send_events(events: list[str]) -> str | None:
        try:
            send_once(database, destination, events, join_bodies)
        except AlertDeliveryError as error:
            return str(error)
        for event in events:
            del bodies[event]
        return None

    problem = next(filter(None, map(send_events, list(_batch_events(bodies)))), None)
    if not problem or len(bodies) == 1:
        return problem
    # One at a time and newest first, so that an alert that the service refuses blocks no other.
    failure_count = 0
    for event in reversed(list(bodies)):
        failure_count = failure_count + 1 if send_events([event]) else 0
        if failure_count == _MAX_CONSECUTIVE_FAILURES:
            break
    return problem if bodies else None


def _batch_events(bodies: dict[str, str]) -> Iterator[list[str]]:
    batch: list[str] = []
    length = 0
    for event, body in bodies.items():
        if batch and length + len(body) > _MAX_NOTIFICATION_LENGTH:
            yield batch
            batch, length = [], 0
        batch.append(event)
        length += len(body) + len(_SEPARATOR)
    if batch:
        yield batch


def _truncate_body(body: str) -> str:
    is_short = len(body) <= _MAX_NOTIFICATION_LENGTH
    return body if is_short else f"{body[: _MAX_NOTIFICATION_LENGTH - 1]}…"
