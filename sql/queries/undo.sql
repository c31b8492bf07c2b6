-- get_load_name --
SELECT name FROM loads WHERE id = %(id)s

-- delete_versions --
-- Deletes the versions that no other load contains, and adds their reviews to `stale_reviews`.
UPDATE loads SET undone_at = coalesce(undone_at, clock_timestamp()) WHERE id = %(id)s;
WITH other_loads AS (
    SELECT coalesce(range_agg(id_range), '{}') AS versions
    FROM loads, unnest(versions) AS id_range WHERE undone_at IS NULL
), exclusive AS MATERIALIZED (
    SELECT unnest(loads.versions - other_loads.versions) AS id_range
    FROM loads, other_loads WHERE id = %(id)s
), deleted AS (
    DELETE FROM review_versions USING exclusive WHERE id >= lower(id_range) AND id < upper(id_range)
    RETURNING key, review_id
)
INSERT INTO stale_reviews SELECT DISTINCT key, review_id FROM deleted;
DELETE FROM rejected_rows WHERE load_ids = ARRAY[%(id)s::bigint];
UPDATE rejected_rows SET load_ids = array_remove(load_ids, %(id)s) WHERE %(id)s = ANY (load_ids);
UPDATE rejected_rows SET mended_by = NULL WHERE mended_by = %(id)s

-- revert_metadata --
-- A patch passes to the next load that had the same columns and the same version: that load
-- stored no patch for the values that it repeated. Any other patch is deleted.
CREATE TEMP TABLE undone_patches ON COMMIT DROP AS
WITH later_loads AS MATERIALIZED (
    -- The union detoasts each multirange once, not for every comparison.
    SELECT l.id, l.loaded_at, l.versions + '{}' AS versions FROM loads l, loads undone
    WHERE undone.id = %(id)s AND l.undone_at IS NULL AND l.loaded_at > undone.loaded_at
      AND l.layout->>'signature' IS NOT DISTINCT FROM undone.layout->>'signature'
)
SELECT id, review_id, version_id, (
    SELECT id FROM later_loads WHERE versions @> version_id ORDER BY loaded_at LIMIT 1
) AS next_load_id
FROM metadata_patches WHERE load_id = %(id)s;
ANALYZE undone_patches;
UPDATE metadata_patches p SET load_id = next_load_id FROM undone_patches u
WHERE p.id = u.id AND next_load_id IS NOT NULL;
DELETE FROM metadata_patches WHERE load_id = %(id)s;
WITH updated AS (
    UPDATE review_versions v SET metadata = (
        SELECT merge_objects(p.metadata ORDER BY p.id) FROM metadata_patches p
        WHERE p.review_id = v.review_id AND p.version_id = v.id
    )
    WHERE id IN (SELECT version_id FROM undone_patches WHERE next_load_id IS NULL)
    RETURNING key, review_id
)
INSERT INTO stale_reviews TABLE updated EXCEPT TABLE stale_reviews
