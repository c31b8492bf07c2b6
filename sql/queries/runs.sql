-- reserve_id --
SELECT nextval(pg_get_serial_sequence('run_log', 'id'))

-- acquire_liveness_lock --
-- The `runs` view reports an unfinished run as crashed unless this lock is held.
SELECT pg_advisory_xact_lock_shared(1853060206, %(id)s)

-- acquire_worker_lock --
SELECT pg_advisory_xact_lock_shared(1853060207, %(id)s)

-- has_attached_worker --
SELECT NOT pg_try_advisory_xact_lock(1853060207, %(id)s)

-- start --
-- Returns no row if another run started after `due`. Late runs start concurrently, so the lock
-- serializes the check.
SELECT pg_advisory_xact_lock(1853060208, 0);
INSERT INTO run_log (id, kind, details)
SELECT %(id)s, %(kind)s, %(details)s
WHERE NOT EXISTS (
    SELECT FROM runs
    WHERE kind = %(kind)s AND run_id <> %(id)s AND started_at >= %(due)s AND status <> 'crashed'
)
ON CONFLICT (id) DO UPDATE SET kind = excluded.kind
RETURNING id

-- finish --
UPDATE run_log
SET finished_at = now(), device = %(device)s, error = %(error)s, details = %(details)s
WHERE id = %(id)s

-- get_active --
SELECT device, details FROM run_log WHERE id = %(id)s AND finished_at IS NULL

-- save_worker_result --
UPDATE run_log SET device = %(device)s, details = details || %(details)s
WHERE id = %(id)s AND finished_at IS NULL

-- list_crashed --
SELECT run_id, kind, started_at, details->>'flow_run_id' AS flow_run_id FROM runs
WHERE status = 'crashed' AND started_at > now() - interval '7 days' ORDER BY run_id
