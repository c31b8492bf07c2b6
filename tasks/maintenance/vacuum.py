"""Routine table maintenance, which keeps the queues and the reporting views fast."""

from psycopg2.sql import SQL, Identifier

from nightscore.sql.database import Database


def run_table_maintenance(database: Database) -> None:
    """Merge recent changes into the daily totals, vacuum the queues and update stale statistics.

    The embedded server rarely runs for long enough for autovacuum to start.
    """
    with database.transaction() as transaction:
        transaction.execute("maintenance.fold_changes")
        bloated_tables = transaction.fetch_column("maintenance.list_bloated_queues")
    for table_name in bloated_tables:
        database.vacuum_table(table_name)
    with database.transaction() as transaction, transaction.cursor() as cursor:
        for table_name in transaction.fetch_column("maintenance.list_tables_with_stale_statistics"):
            cursor.execute(SQL("ANALYZE (SKIP_LOCKED) {}").format(Identifier(table_name)))
