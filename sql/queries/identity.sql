-- describe_sources --
SELECT
    EXISTS (
        SELECT FROM loads WHERE key_format = 1 AND (%(has_row_sources)s OR source = %(source)s)
    ) AS has_format_1_keys,
    EXISTS (
        SELECT FROM loads WHERE source = %(source)s AND digest = %(digest)s AND undone_at IS NULL
    ) AS is_known_input

-- match_format_1_keys --
-- Returns the stored or erased format 1 key that each row takes. Such a key ignores the title and
-- rating, so they are compared here. A stored one is adopted once, unless it matches exactly.
SELECT row_number - 1 AS row_index, replace(coalesce(a.key, former_key)::text, '-', '') AS key
FROM unnest(
    %(keys)s::uuid[], %(former_keys)s::uuid[], %(titles)s::text[], %(ratings)s::float8[],
    %(have_text)s::boolean[], %(text_hashes)s::uuid[]
) WITH ORDINALITY AS row (key, former_key, title, rating, has_text, text_hash, row_number)
LEFT JOIN key_aliases a ON a.alias = row.key
WHERE a.key IS NOT NULL
   OR EXISTS (SELECT FROM erased WHERE key = former_key)
      AND NOT EXISTS (SELECT FROM review_versions WHERE key = row.key)
   OR EXISTS (
        SELECT FROM review_versions v
        JOIN loads l ON l.id = v.load_id
        JOIN reviews r ON r.id = v.review_id
        WHERE v.key = former_key AND l.key_format = 1 AND (r.text_hash = row.text_hash) IS NOT false
          AND CASE
            WHEN row.has_text THEN v.title IS NULL OR row.title IS NULL OR v.title = row.title
            WHEN row.title IS NOT NULL THEN r.title = row.title
            ELSE r.title IS NULL AND (r.rating = row.rating) IS NOT false
          END
          AND (
            v.title = row.title AND NOT %(is_reinterpreted)s
            OR NOT EXISTS (SELECT FROM key_aliases WHERE key = former_key)
          )
   )

-- match_constant_keys --
-- `constant_key` is the key that the row would have if its constants were columns.
SELECT
    EXISTS (SELECT FROM review_versions WHERE key = constant_key)
        OR EXISTS (SELECT FROM erased WHERE key = constant_key) AS is_constant_key_known,
    EXISTS (
        SELECT FROM review_versions v JOIN reviews r ON r.id = v.review_id
        WHERE v.key = row.key AND (r.product <> row.product OR r.author <> row.author)
    ) AS has_other_constant
FROM unnest(
    %(keys)s::uuid[], %(constant_keys)s::uuid[], %(products)s::text[], %(authors)s::text[]
) WITH ORDINALITY AS row (key, constant_key, product, author, row_number)
ORDER BY row_number

-- match_exported_reviews --
-- An export lacks the author, so a review with no id is found by its review id, source and text.
SELECT row_number - 1 AS row_index, replace(r.key::text, '-', '') AS key
FROM unnest(%(review_ids)s::bigint[], %(sources)s::text[], %(text_hashes)s::uuid[], %(titles)s::text[])
    WITH ORDINALITY AS row (id, source, text_hash, title, row_number)
JOIN reviews r USING (id, source, text_hash)
WHERE r.external_id IS NULL AND r.title IS NOT DISTINCT FROM row.title

-- save_aliases --
INSERT INTO key_aliases SELECT * FROM unnest(%(aliases)s::uuid[], %(keys)s::uuid[])
ON CONFLICT DO NOTHING
