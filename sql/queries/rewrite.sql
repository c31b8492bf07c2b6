-- list_pending --
SELECT id FROM pending_rewrites

-- delete_pending --
DELETE FROM pending_rewrites WHERE id = ANY (%(ids)s::bigint[])

-- list_tables --
-- Any table may hold a value of an erased review, except that of the models, which are named.
SELECT relname, pg_total_relation_size(oid) AS size, pg_has_role(relowner, 'USAGE') AS is_owned
FROM pg_class
WHERE relnamespace = 'nightscore'::regnamespace AND relkind = 'r'
  AND relname NOT IN (
      'model_files', 'alembic_version', 'erased', 'erased_hashes', 'erased_names', 'pending_rewrites'
  )
ORDER BY relname

-- is_superuser --
SELECT current_setting('is_superuser')::boolean

-- delete_statistics --
-- ANALYZE keeps the statistics of an empty table, and of a column whose target is 0.
DELETE FROM pg_statistic
WHERE starelid IN (SELECT oid FROM pg_class WHERE relnamespace = 'nightscore'::regnamespace)

-- get_transaction_id --
SELECT pg_current_xact_id()::xid::text

-- has_older_transaction --
-- VACUUM keeps a deleted row while any transaction could see it. It ignores other vacuums.
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND greatest(age(backend_xmin), age(backend_xid)) >= age(%(transaction_id)s::xid)
) OR age(pg_snapshot_xmin(pg_current_snapshot())::xid) >= age(%(transaction_id)s::xid)

-- reload_configuration --
SELECT pg_reload_conf()

-- list_orphaned_files --
-- A crash leaves behind the files of relations that uncommitted transactions created. A file that
-- was written since the server started may belong to a transaction in progress, and is kept.
SELECT path
FROM pg_database d, pg_ls_dir('base/' || d.oid) AS name, concat('base/', d.oid, '/', name) AS path
WHERE datname = current_database() AND CASE
    WHEN substring(name FROM '^\d+')::oid NOT IN (
        SELECT coalesce(pg_relation_filenode(oid), relfilenode) FROM pg_class
    )
    THEN (pg_stat_file(path, true)).modification < pg_postmaster_start_time() - interval '1 s'
END

-- get_last_wal_segment --
SELECT max(name COLLATE "C") FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'

-- switch_wal_segment --
-- A switch fills the rest of the segment with zeros, but does nothing if the segment is empty.
SELECT pg_logical_emit_message(false, 'nightscore', '');
SELECT pg_walfile_name(pg_switch_wal())
