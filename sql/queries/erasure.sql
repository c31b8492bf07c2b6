-- has_erasures --
SELECT EXISTS (TABLE erased)

-- find_erased_hashes --
SELECT replace(hash::text, '-', '') AS hash, replace(author_hash::text, '-', '') AS author_hash
FROM erased_hashes WHERE hash = ANY (%(hashes)s::uuid[])
UNION ALL
SELECT replace(key::text, '-', ''), NULL FROM erased WHERE key = ANY (%(hashes)s::uuid[])

-- list_candidate_authors --
-- The result of lower() for other characters than ASCII depends on the database's locale, so the
-- caller compares those names itself.
SELECT DISTINCT author
FROM (
    SELECT source, author FROM review_versions
    UNION ALL SELECT source, author FROM rejected_rows
    UNION ALL SELECT source, author FROM incoming
) AS authors
WHERE (%(source)s IS NULL OR source = %(source)s) AND (
    octet_length(author) > length(author)
    OR lower(btrim(author, E' \t\r\n') COLLATE "C") = ANY (%(folded_authors)s::text[])
)

-- match_versions --
-- Searches every version, since only an earlier one may have the author's name.
CREATE TEMP TABLE matched_versions ON COMMIT DROP AS
SELECT id, key, review_id, source, external_id, author FROM review_versions
WHERE key IN (
    SELECT key FROM review_versions
    WHERE (%(source)s IS NULL OR source = %(source)s) AND (
        review_id = ANY (%(review_ids)s::bigint[])
        OR external_id = ANY (%(ids)s::text[]) OR author = ANY (%(authors)s::text[])
    )
);
CREATE TEMP TABLE matched_rejects ON COMMIT DROP AS
SELECT id, key, fingerprint, load_ids, source, external_id, author FROM rejected_rows
WHERE id = ANY (%(reject_ids)s::bigint[])
   OR mended_key IN (SELECT key FROM matched_versions)
   -- A reject with the same id and another author is a different review.
   OR key IN (SELECT key FROM matched_versions) AND author IS NULL
   OR (%(source)s IS NULL OR source = %(source)s)
      AND (external_id = ANY (%(ids)s::text[]) OR author = ANY (%(authors)s::text[]));
CREATE TEMP TABLE matched_incoming ON COMMIT DROP AS
SELECT row_id, source, external_id, author FROM incoming
WHERE (%(source)s IS NULL OR source = %(source)s)
  AND (external_id = ANY (%(ids)s::text[]) OR author = ANY (%(authors)s::text[]))
   OR (source, external_id) IN (SELECT source, external_id FROM matched_versions);
ANALYZE matched_versions, matched_rejects

-- list_matched_content --
SELECT
    source, external_id, author, reviewed_at, title, text, replace(text_hash::text, '-', ''),
    review_id, NULL::bigint
FROM review_versions WHERE id IN (SELECT id FROM matched_versions)
UNION ALL
SELECT source, external_id, author, reviewed_at, title, text, NULL, NULL, id
FROM rejected_rows WHERE id IN (SELECT id FROM matched_rejects)
UNION ALL
SELECT source, external_id, author, reviewed_at, title, text, NULL, NULL, NULL
FROM incoming WHERE row_id IN (SELECT row_id FROM matched_incoming)

-- list_unmatched_raw_rejects --
SELECT r.id, r.source, r.external_id, r.author, r.raw, coalesce(l.layout->'columns', '{}')
FROM rejected_rows r JOIN loads l ON l.id = r.load_ids[1]
WHERE r.raw IS NOT NULL AND r.id NOT IN (SELECT id FROM matched_rejects)

-- add_matched_rejects --
INSERT INTO matched_rejects
SELECT id, key, fingerprint, load_ids, source, external_id, author FROM rejected_rows
WHERE id = ANY (%(reject_ids)s::bigint[])

-- count_matches --
SELECT
    (SELECT count(DISTINCT review_id) FROM matched_versions) AS erased,
    (SELECT count(*) FROM matched_rejects) AS rejects,
    (SELECT count(*) FROM matched_incoming) AS staged

-- list_sources --
SELECT DISTINCT source FROM loads

-- find_erased_names --
SELECT replace(hash::text, '-', '') FROM erased_names
WHERE hash = ANY (%(hashes)s::uuid[]) AND (%(source)s IS NULL OR source = %(source)s)

-- list_trained_models --
-- Includes a model that is in training. A fine-tuned model inherits the data of its parent.
WITH RECURSIVE trained AS (
    SELECT model_version FROM model_training_rows
    WHERE EXISTS (SELECT FROM matched_versions WHERE trained_on @> review_id)
    UNION
    SELECT v.model_version
    FROM model_training_rows v JOIN trained t ON v.parent_version = t.model_version
)
SELECT model_version FROM trained ORDER BY 1

-- list_input_files --
WITH version_ids AS (SELECT range_agg(int8range(id, id, '[]')) AS ids FROM matched_versions)
SELECT DISTINCT l.name, i.path AS inbox_path
FROM loads l LEFT JOIN inbox_files i ON l.digest = ANY (i.digests)
WHERE l.digest IS NOT NULL AND (
    l.versions && (TABLE version_ids) OR l.id IN (SELECT unnest(load_ids) FROM matched_rejects)
)
ORDER BY 1

-- save_hashes --
INSERT INTO erased_hashes
SELECT * FROM unnest(%(hashes)s::uuid[], %(author_hashes)s::uuid[]) ON CONFLICT DO NOTHING;
INSERT INTO erased_names
SELECT * FROM unnest(%(name_hashes)s::uuid[], %(sources)s::text[]) ON CONFLICT DO NOTHING;
-- A stored review with one of these keys is either matched already, or someone else's.
INSERT INTO erased
SELECT key FROM unnest(%(keys)s::uuid[]) AS requested (key)
WHERE NOT EXISTS (SELECT FROM review_versions v WHERE v.key = requested.key)
ON CONFLICT DO NOTHING

-- delete_matched_rows --
INSERT INTO stale_reviews SELECT DISTINCT key, review_id FROM matched_versions;
DELETE FROM review_versions WHERE id IN (SELECT id FROM matched_versions);
-- A reject that shares its id with someone else's review is blocked by fingerprint, not by key.
INSERT INTO erased
SELECT key FROM matched_versions
UNION
SELECT CASE WHEN EXISTS (SELECT FROM review_versions v WHERE v.key = r.key)
    THEN fingerprint ELSE key END
FROM matched_rejects r
ON CONFLICT DO NOTHING;
-- Invalidates the cached counts of these loads, so that their files are read again.
UPDATE loads SET recipe = NULL WHERE id IN (SELECT unnest(load_ids) FROM matched_rejects);
DELETE FROM incoming WHERE row_id IN (SELECT row_id FROM matched_incoming);
DELETE FROM rejected_rows WHERE id IN (SELECT id FROM matched_rejects);
INSERT INTO pending_rewrites DEFAULT VALUES
