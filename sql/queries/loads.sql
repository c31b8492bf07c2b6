-- get_latest_layout --
SELECT layout FROM loads
WHERE source = %(source)s AND layout->>'signature' = %(signature)s AND undone_at IS NULL
ORDER BY loaded_at DESC, id DESC LIMIT 1

-- find_identical --
-- A load with rejects is repeated after any undo, which may have removed a conflicting review.
-- The columns are described only on the first load of a layout.
SELECT
    id AS load, layout, read, read - rejected AS unchanged, rejected,
    ARRAY(SELECT * FROM unnest(notes) AS note WHERE NOT starts_with(note, 'Columns found:')) AS notes
FROM loads
WHERE source = %(source)s AND digest = %(digest)s AND recipe = %(recipe)s AND undone_at IS NULL
  AND (rejected = 0 OR loaded_at > (SELECT coalesce(max(undone_at), '-infinity') FROM loads))
ORDER BY loaded_at DESC LIMIT 1

-- is_undone --
-- Returns null for a file that was never loaded.
SELECT bool_and(undone_at IS NOT NULL) FROM loads
WHERE digest = %(digest)s AND source = %(source)s

-- has_unloaded --
-- A null change time, as of an archive's member, matches any load of that name.
SELECT count(*) > 0
FROM unnest(%(names)s::text[], %(change_times)s::timestamptz[]) AS file (name, changed_at)
WHERE NOT EXISTS (
    SELECT FROM loads l WHERE l.name = file.name AND (loaded_at > changed_at) IS NOT false
)

-- start --
-- Reuses the load that has the same content and layout, so that one undo removes the file.
-- A file inherits the key digest of its prefix, unless another file with that prefix has done so.
WITH existing AS (
    SELECT id, coalesce(key_digest, digest) FROM loads
    WHERE source = %(source)s AND digest = %(digest)s AND layout = %(layout)s AND undone_at IS NULL
), inserted AS (
    INSERT INTO loads (run_id, source, name, digest, layout, key_digest)
    SELECT %(run_id)s, %(source)s, %(name)s, %(digest)s, %(layout)s, (
        SELECT coalesce(key_digest, digest) FROM loads l
        WHERE source = %(source)s AND (
            digest = %(digest)s OR digest = ANY (%(prefix_digests)s::text[]) AND NOT EXISTS (
                SELECT FROM loads
                WHERE source = l.source AND id > l.id AND digest <> l.digest
                  AND key_digest = coalesce(l.key_digest, l.digest)
            )
        )
        ORDER BY digest = %(digest)s DESC, id DESC LIMIT 1
    )
    WHERE NOT EXISTS (TABLE existing)
    RETURNING id, coalesce(key_digest, digest)
)
TABLE existing UNION ALL TABLE inserted LIMIT 1

-- finish --
UPDATE loads
SET recipe = %(recipe)s, read = %(read)s, new = new + %(new)s, updated = updated + %(updated)s,
    rejected = %(rejected)s, validation = %(validation)s::jsonb->'results', notes = %(notes)s,
    loaded_at = clock_timestamp(),
    versions = versions + (SELECT coalesce(range_agg(id_range), '{}') FROM loaded_versions)
WHERE id = %(id)s

-- list_recent --
SELECT
    id AS load, loaded_at, source, name, read, new, updated, rejected,
    CASE
        WHEN undone_at IS NOT NULL THEN 'undone'
        WHEN label_verdict = 'set_aside' THEN 'labels set aside'
    END AS remark,
    notes, validation
FROM loads ORDER BY id DESC LIMIT %(limit)s
