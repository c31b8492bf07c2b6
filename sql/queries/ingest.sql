-- list_inbox_files --
SELECT path, size, modified_ns FROM inbox_files

-- save_inbox_file --
INSERT INTO inbox_files VALUES (%(path)s, %(size)s, %(modified_ns)s, %(digests)s)
ON CONFLICT (path) DO UPDATE
SET size = excluded.size, modified_ns = excluded.modified_ns, digests = excluded.digests

-- save_inbox_content --
-- Returns the file's other contents, shortest first.
INSERT INTO inbox_contents VALUES (%(path)s, %(digest)s, %(size)s) ON CONFLICT DO NOTHING;
SELECT digest, size FROM inbox_contents WHERE path = %(path)s AND digest <> %(digest)s
ORDER BY size

-- delete_inbox_contents --
DELETE FROM inbox_contents WHERE path = %(path)s AND digest = ANY (%(digests)s)

-- retract_prefix_loads --
-- Removes from the loads of a file's prefixes what the load of the whole file does not contain.
CREATE TEMP TABLE whole_loads ON COMMIT DROP AS
SELECT id, versions FROM loads
WHERE source = %(source)s AND digest = %(digest)s AND undone_at IS NULL;
CREATE TEMP TABLE prefix_loads ON COMMIT DROP AS
SELECT id, versions FROM loads
WHERE source = %(source)s AND digest = ANY (%(prefix_digests)s) AND undone_at IS NULL
  AND EXISTS (TABLE whole_loads);
WITH exclusive AS MATERIALIZED (
    SELECT unnest((SELECT range_agg(id_range) FROM prefix_loads, unnest(versions) AS id_range) - (
        SELECT coalesce(range_agg(id_range), '{}') FROM loads, unnest(versions) AS id_range
        WHERE undone_at IS NULL AND id NOT IN (SELECT id FROM prefix_loads)
    )) AS id_range
), candidates AS MATERIALIZED (
    SELECT id, key, review_id, line = max(line) OVER (PARTITION BY load_id) AS is_last
    FROM exclusive JOIN review_versions ON id >= lower(id_range) AND id < upper(id_range)
), deleted AS (
    DELETE FROM review_versions v USING candidates c
    WHERE v.id = c.id
      -- A row that the whole file has too, but that a newer expectation rejects, stays.
      AND NOT EXISTS (
          SELECT FROM rejected_rows r
          WHERE r.key = c.key AND r.load_ids && ARRAY(SELECT id FROM whole_loads)
      )
      -- So does a complete row that the whole file has too, but without a constant.
      AND (c.is_last AND %(was_cut_within_line)s OR NOT EXISTS (
          SELECT FROM review_versions w, whole_loads l
          WHERE w.key = v.key AND l.versions @> w.id AND w.text_hash = v.text_hash
            AND w.reviewed_at IS NOT DISTINCT FROM v.reviewed_at
      ))
      -- So does a complete row that a user has corrected.
      AND (c.is_last OR (
          NOT EXISTS (SELECT FROM corrections WHERE review_id = c.review_id)
          AND NOT EXISTS (SELECT FROM topic_corrections WHERE review_id = c.review_id)
      ))
    RETURNING v.key, v.review_id
)
INSERT INTO stale_reviews SELECT DISTINCT key, review_id FROM deleted;
DELETE FROM rejected_rows WHERE load_ids <@ ARRAY(SELECT id FROM prefix_loads)

-- list_staged_sources --
SELECT DISTINCT source FROM incoming ORDER BY 1

-- list_staged_rows --
-- Columns are matched to review fields by name. A field that is not selected is null.
SELECT
    xmin::text AS row_version,
    row_id AS line,
    coalesce(nullif(external_id, ''), token::text) AS external_id,
    nullif(text, '') AS text,
    nullif(title, '') AS title,
    nullif(product, '') AS product,
    nullif(author, '') AS author,
    reviewed_at,
    updated_at,
    false AS local_time,
    rating,
    (rating - 1) / 4 AS rating_share,
    label = 'positive' AS label
FROM incoming WHERE source = %(source)s ORDER BY row_id LIMIT %(limit)s

-- delete_staged_rows --
-- Deletes all of the rows, or none if any of them was deleted or updated after it was read.
WITH unchanged AS MATERIALIZED (
    SELECT row_id
    FROM incoming
    JOIN unnest(%(row_ids)s::bigint[], %(row_versions)s::text[]) AS extracted (row_id, row_version)
        USING (row_id)
    WHERE incoming.xmin::text = row_version
    FOR UPDATE OF incoming
)
DELETE FROM incoming
WHERE row_id IN (TABLE unchanged)
  AND (SELECT count(*) FROM unchanged) = cardinality(%(row_ids)s::bigint[])
