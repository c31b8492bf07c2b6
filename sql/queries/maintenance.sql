-- get_time_zone --
SELECT time_zone FROM reporting

-- set_time_zone --
UPDATE reporting SET time_zone = %(time_zone)s

-- fold_changes --
-- Waits for the lock, since the functions do nothing while another transaction holds it.
SELECT pg_advisory_xact_lock(1853057139, 0);
SELECT fold_daily_changes(), fold_topic_changes()

-- delete_empty_totals --
DELETE FROM daily_totals WHERE reviews = 0 AND scored = 0;
DELETE FROM daily_topic_totals WHERE positive = 0 AND negative = 0

-- list_bloated_queues --
-- These tables are read by sequential scan, which also visits dead tuples.
SELECT name FROM unnest(ARRAY['pending', 'daily_changes', 'daily_topic_changes']) AS name
WHERE pg_relation_size(name::regclass) > 500000

-- list_tables_with_stale_statistics --
SELECT relname FROM pg_class
WHERE relnamespace = 'nightscore'::regnamespace AND relkind = 'r'
  AND pg_relation_size(oid) / current_setting('block_size')::integer > relpages * 1.2 + 20
