"""Applies the `time_zone` setting to the stored reviews."""

from nightscore.sql.database import Database
from nightscore.tasks.reviews import begin_review_changes, merge_review_versions

# Postgres reads these names as abbreviations with a fixed offset, without daylight saving time.
# In the IANA database, each is a link to the zone given here.
_CANONICAL_ZONE_NAMES = {
    "CET": "Europe/Brussels",
    "EET": "Europe/Athens",
    "MET": "Europe/Brussels",
    "WET": "Europe/Lisbon",
}


def apply_time_zone(database: Database) -> None:
    """Recompute the day of every review if `time_zone` differs from the stored zone."""
    time_zone = database.settings.time_zone
    with database.transaction() as transaction:
        stored_name = transaction.fetch_value("maintenance.get_time_zone")
        name = time_zone.key if time_zone else stored_name
        name = _CANONICAL_ZONE_NAMES.get(name.upper(), name)
        if name != stored_name:
            begin_review_changes(transaction)
            transaction.execute("maintenance.set_time_zone", time_zone=name)
            transaction.execute("reviews.mark_all_stale")
            merge_review_versions(transaction)
