-- begin --
-- Set for each transaction, not each session, so that transaction pooling works.
-- Loads, scoring and training hold a transaction open while Python works, and others wait for
-- their locks, so the role's timeouts are disabled. transaction_timeout is new in Postgres 17.
SET TRANSACTION ISOLATION LEVEL %(isolation_level)s;
SET LOCAL search_path = nightscore;
SET LOCAL TimeZone = 'UTC';
SET LOCAL jit = off;
SET LOCAL DateStyle = ISO;
SET LOCAL extra_float_digits = 1;
SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;
SELECT set_config('transaction_timeout', '0', true)
WHERE current_setting('transaction_timeout', true) <> '0'

-- lock --
-- The first key is arbitrary, to avoid collisions with other applications' locks.
SELECT pg_advisory_xact_lock(1853057139, %(lock)s)

-- lock_shared --
SELECT pg_advisory_xact_lock_shared(1853057139, %(lock)s)

-- try_lock --
SELECT pg_try_advisory_xact_lock(1853057139, %(lock)s)

-- use_indexes --
-- For queries on a few rows of tables whose statistics may be stale by a factor of 100.
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_seqscan = off

-- disable_parallel_plans --
-- For a query that returns many rows, all of which the leader process must format anyway.
SET LOCAL max_parallel_workers_per_gather = 0

-- open_read_only_cursor --
-- PL/pgSQL refuses to open a cursor on several statements, so none can end the transaction.
-- A superuser becomes a predefined role that can only read. The role's timeouts apply again.
SELECT set_config('nightscore.query', %(query)s, true),
       set_config('search_path', 'nightscore, public', true),
       set_config('TimeZone', time_zone, true)
FROM reporting;
SELECT set_config('role', 'pg_read_all_data', true) WHERE current_setting('is_superuser')::boolean;
SET TRANSACTION READ ONLY;
SET LOCAL statement_timeout TO DEFAULT;
SET LOCAL lock_timeout TO DEFAULT;
DO $$
DECLARE
    result refcursor := 'result';
BEGIN
    OPEN result NO SCROLL FOR EXECUTE current_setting('nightscore.query');
END $$

-- has_written --
-- A read-only transaction still permits EXPLAIN ANALYZE CREATE TABLE, and large objects.
SELECT pg_current_xact_id_if_assigned() IS NOT NULL
