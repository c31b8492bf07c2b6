-- prepare_load --
-- Creates the load's temporary tables, and publishes its first id for `settled_version_id`.
CREATE TEMP TABLE pending_rejects ON COMMIT DROP AS
SELECT line, reason, key, fingerprint, source, external_id, product, author, reviewed_at,
       updated_at, local_time, rating, label, title, text, raw,
       country, app_version, language, metadata, tone_label
FROM rejected_rows WITH NO DATA;
-- The versions that the load's rows have matched or created.
CREATE TEMP TABLE loaded_versions (id_range int8range) ON COMMIT DROP;
-- The rows whose review has several versions, in input order.
CREATE TEMP TABLE revised_rows (
    row_number bigserial, id bigint, key uuid, former_text_hash uuid
) ON COMMIT DROP;
CREATE TEMP TABLE restored_versions (LIKE review_versions) ON COMMIT DROP;
CREATE TEMP TABLE batch_metadata (id bigint, metadata jsonb) ON COMMIT DROP;
CREATE TEMP TABLE metadata_changes (LIKE batch_metadata) ON COMMIT DROP;
SELECT first_id, time_zone, (SELECT count(*) FROM erased)
FROM reporting,
    (SELECT last_value + is_called::integer FROM review_versions_id_seq) AS sequence (first_id),
    pg_advisory_xact_lock_shared((28275::bigint << 48) + first_id)

-- list_columns --
SELECT attname FROM pg_attribute WHERE attrelid = %(table_name)s::regclass AND attnum > 0

-- has_stored_keys --
-- This query and the next save a batch of new reviews the far slower `look_up_rows`. The subquery
-- prevents the planner from estimating each key.
SELECT EXISTS (SELECT FROM review_versions WHERE key = ANY ((SELECT %(keys)s::uuid[])::uuid[]))

-- has_erased_keys --
SELECT EXISTS (
    SELECT FROM erased
    WHERE key = ANY ((SELECT %(keys)s::uuid[] || %(fingerprints)s::uuid[])::uuid[])
)

-- look_up_rows --
-- Returns the rows of a batch that are erased or whose review is stored.
SELECT
    row_number - 1, is_erased, coalesce(stored.review_id, 0), coalesce(stored.version_id, 0),
    version_count
FROM unnest(%(keys)s::uuid[], %(fingerprints)s::uuid[], %(attribute_hashes)s::bigint[])
    WITH ORDINALITY AS row (key, fingerprint, attribute_hash, row_number)
CROSS JOIN LATERAL (
    SELECT count(*) > 0 FROM erased WHERE key IN (row.key, row.fingerprint)
) AS erasure (is_erased)
CROSS JOIN LATERAL (
    SELECT min(review_id) AS review_id, count(*) AS version_count,
        max(id) FILTER (
            WHERE fingerprint = row.fingerprint AND attribute_hash = row.attribute_hash
        ) AS version_id
    FROM review_versions WHERE key = row.key
) AS stored
WHERE is_erased OR stored.review_id IS NOT NULL

-- reserve_ids --
SELECT reserve_version_ids(%(id_count)s)

-- record_versions --
INSERT INTO loaded_versions SELECT unnest(%(versions)s::int8multirange)

-- collect_metadata_changes --
-- Metadata is updated in place: a row number or vote count must not add a version to every review.
INSERT INTO metadata_changes
SELECT id, b.metadata FROM batch_metadata b JOIN review_versions v USING (id)
WHERE id < %(first_id)s AND (v.metadata || b.metadata = v.metadata) IS NOT true;
TRUNCATE batch_metadata

-- has_metadata_changes --
SELECT EXISTS (SELECT FROM metadata_changes)

-- apply_metadata_changes --
CREATE TEMP TABLE annotated_reviews (id bigint) ON COMMIT DROP;
INSERT INTO metadata_patches (review_id, version_id, metadata)
SELECT review_id, id, metadata FROM review_versions v
WHERE id IN (SELECT id FROM metadata_changes) AND NOT EXISTS (
    SELECT FROM metadata_patches WHERE review_id = v.review_id AND version_id = v.id
);
WITH patches AS (
    INSERT INTO metadata_patches (review_id, version_id, load_id, metadata)
    SELECT v.review_id, v.id, %(load_id)s, jsonb_object_agg(entry.key, entry.value)
    FROM metadata_changes c JOIN review_versions v USING (id), jsonb_each(c.metadata) AS entry
    WHERE entry.value IS DISTINCT FROM v.metadata -> entry.key
    GROUP BY v.id
    RETURNING version_id, metadata
), updated AS (
    UPDATE review_versions v SET metadata = coalesce(v.metadata, '{}') || p.metadata
    FROM patches p WHERE v.id = p.version_id RETURNING v.review_id
)
INSERT INTO annotated_reviews SELECT DISTINCT review_id FROM updated;
UPDATE reviews r SET metadata = (
    SELECT merge_objects(metadata ORDER BY text_hash = r.text_hash, id)
    FROM review_versions WHERE key = r.key
)
FROM annotated_reviews a WHERE r.id = a.id

-- insert_reviews --
-- Creates a review from each first version. reviews.compute_merged applies later versions.
WITH inserted AS (
    INSERT INTO reviews (
        id, version_id, key, text_hash, split_hash, reviewed_at, day, size, rating, rating_share,
        label_load_id, label, has_text, source, external_id, product, author, title,
        country, app_version, language, metadata, date_is_approximate, tone_label
    )
    SELECT
        id, id, key, text_hash, split_hash, reviewed_instant,
        coalesce(default_day::date, (coalesce(reviewed_instant, CASE WHEN date_is_unreadable IS NOT true THEN
            (SELECT opened_at FROM loads WHERE id = %(load_id)s)
        END) AT TIME ZONE %(time_zone)s)::date),
        coalesce(octet_length(text), 0), rating, rating_share,
        CASE WHEN num_nonnulls(label, star_label, tone_label) > 0 THEN load_id END,
        coalesce(label, star_label), has_text, source, external_id, product, author, title,
        country, app_version, language, metadata, date_is_approximate IS true, tone_label
    FROM review_versions, instant(reviewed_at, local_time, %(time_zone)s) AS reviewed_instant
    WHERE id BETWEEN %(first_id)s AND %(last_id)s AND id = review_id
    RETURNING id, size, has_text
)
INSERT INTO pending (review_id, size, rescore) SELECT id, size, false FROM inserted WHERE has_text

-- compare_versions --
-- Compares each later version with its review, and counts the rewrites and conflicts.
CREATE TEMP TABLE revisions ON COMMIT DROP AS
SELECT
    v.id, v.key, v.review_id, is_truncated, former_text_hash,
    coalesce(former_text_hash, v.text_hash) <> r.text_hash AND is_known_text AS is_replaced_text,
    is_rewrite AND NOT is_same_review AS is_rewrite,
    CASE
        WHEN is_same_review THEN NULL
        WHEN v.author <> r.author AND NOT is_same_content
            AND v.author !~* %(placeholder_pattern)s AND r.author !~* %(placeholder_pattern)s
            THEN 'has another author'
        WHEN v.product <> r.product AND NOT (is_same_content AND %(has_constant_product)s)
            THEN 'has another product'
        WHEN is_rewrite AND coalesce(l.layout->>'signature', '') <> ALL (%(signatures)s)
            THEN 'came from a file with other columns'
    END AS conflict
FROM (
    SELECT DISTINCT ON (id) id, former_text_hash FROM revised_rows WHERE id >= %(first_id)s
) AS row
JOIN review_versions v USING (id)
JOIN reviews r ON r.id = v.review_id
JOIN review_versions current_version ON current_version.id = r.version_id
JOIN loads l ON l.id = current_version.load_id
CROSS JOIN LATERAL (
    SELECT
        v.text_hash <> r.text_hash AND is_truncated_copy(v.text, current_version.text, (
            SELECT (v.updated_at > max(updated_at)) IS true FROM review_versions
            WHERE key = v.key AND text_hash = r.text_hash
              AND local_time IS NOT DISTINCT FROM v.local_time
        )) IS true,
        v.text_hash = r.text_hash AND coalesce(v.reviewed_at = current_version.reviewed_at, r.has_text),
        EXISTS (
            SELECT FROM review_versions
            WHERE key = v.key AND id < %(first_id)s
              AND text_hash = coalesce(former_text_hash, v.text_hash)
        )
    OFFSET 0
) AS similarity (is_truncated, is_same_content, is_known_text)
CROSS JOIN LATERAL (
    SELECT
        -- A row with no id matched by content, and a reinterpreted row by its former text.
        v.external_id IS NULL OR former_text_hash IS NOT NULL AND is_known_text,
        -- A new text is an edit if it has the same author, or the same date and an update time.
        v.text_hash <> r.text_hash AND r.has_text AND NOT is_known_text AND NOT is_truncated AND (
            v.author = r.author
            OR v.reviewed_at = current_version.reviewed_at AND v.updated_at IS NOT NULL
            OR is_truncated_copy(current_version.text, v.text)
        ) IS NOT true
) AS comparison (is_same_review, is_rewrite)
WHERE v.id <> v.review_id;
SELECT
    count(*) FILTER (WHERE review_id < %(first_id)s) AS stored_count,
    count(*) FILTER (WHERE review_id >= %(first_id)s) AS reused_count
FROM revisions WHERE is_rewrite OR conflict IS NOT NULL

-- reject_conflicts --
WITH deleted AS (
    DELETE FROM review_versions v USING revisions c WHERE v.id = c.id AND c.conflict IS NOT NULL
    RETURNING v.*, c.conflict
)
INSERT INTO pending_rejects
SELECT
    line, 'The review stored under this id ' || conflict || '. ' || %(hint)s, key, fingerprint,
    source, external_id, product, author, reviewed_at, updated_at, local_time, rating,
    coalesce(label, star_label), title, text, NULL,
    country, app_version, language, metadata, tone_label
FROM deleted
RETURNING key

-- is_repeated_input --
-- Whether one earlier load had every row of this one, as if its file had been saved again.
-- The newest version is compared first, since it rules out most loads.
WITH loaded AS MATERIALIZED (
    SELECT key, fingerprint FROM loaded_versions
    JOIN review_versions v ON v.id >= lower(id_range) AND v.id < upper(id_range)
    ORDER BY v.id DESC
), earlier AS (
    -- The union detoasts each multirange once, not for every comparison.
    SELECT versions + '{}' AS versions FROM loads
    WHERE source = (SELECT source FROM loads WHERE id = %(load_id)s) AND undone_at IS NULL
      AND id <> %(load_id)s
    OFFSET 0
)
SELECT EXISTS (
    SELECT FROM earlier WHERE NOT EXISTS (
        SELECT FROM loaded WHERE NOT EXISTS (
            SELECT FROM review_versions
            WHERE key = loaded.key AND fingerprint = loaded.fingerprint AND earlier.versions @> id
        )
    )
)

-- demote_versions --
-- Neither a truncated copy nor a new reading of a replaced text becomes current.
UPDATE review_versions v SET sets_text = false FROM revisions c
WHERE v.id = c.id
  AND (is_truncated OR is_replaced_text AND (%(is_repeat)s OR former_text_hash IS NOT NULL))

-- restore_versions --
-- Copies a review's last row in the input to a new version, if it returns to earlier values and
-- no version is newer. The flag `sets_text` lets that version replace the current text.
INSERT INTO restored_versions
SELECT v.*
FROM (SELECT DISTINCT ON (key) id FROM revised_rows ORDER BY key, row_number DESC) AS row
JOIN review_versions v USING (id)
JOIN reviews r ON r.id = v.review_id
CROSS JOIN LATERAL (
    SELECT
        max(o.id) AS latest_id,
        bool_or(o.id < v.id AND o.text_hash = v.text_hash) AS has_earlier_text,
        bool_or(o.id >= %(first_id)s AND o.id NOT IN (v.id, r.id)) AS has_other_revision,
        bool_or(o.text_hash <> v.text_hash AND is_truncated_copy(
            v.text, o.text,
            (v.updated_at > o.updated_at AND v.local_time IS NOT DISTINCT FROM o.local_time) IS true
        )) AS is_truncated,
        max(version_time) FILTER (WHERE o.id = v.id)
            < max(version_time) FILTER (WHERE o.sets_text IS NOT false) AS is_older
    FROM review_versions o JOIN loads l ON l.id = o.load_id
    CROSS JOIN ordering_time(
        instant(coalesce(o.updated_at, o.reviewed_at), o.local_time, %(time_zone)s), l.opened_at
    ) AS version_time
    WHERE o.key = v.key
) AS history
WHERE is_older IS NOT true AND is_truncated IS NOT true
  AND NOT (v.id >= %(first_id)s AND v.sets_text IS false)
  AND NOT (%(is_repeat)s AND v.text_hash <> r.text_hash)
  AND CASE
    -- A new version wins by load order, unless its text is an earlier one.
    WHEN v.id >= %(first_id)s AND v.id = latest_id
        THEN has_earlier_text AND (v.text_hash <> r.text_hash OR has_other_revision)
    ELSE has_other_revision OR v.text_hash <> r.text_hash OR v.title <> r.title
        OR v.rating <> r.rating OR v.label <> r.label OR v.tone_label <> r.tone_label
        OR v.product <> r.product OR v.country <> r.country OR v.app_version <> r.app_version
        OR v.language <> r.language
  END;
UPDATE restored_versions v SET metadata = coalesce(v.metadata, '{}') || c.metadata
FROM metadata_changes c WHERE v.id = c.id;
UPDATE restored_versions SET id = reserve_version_ids(1), load_id = %(load_id)s, sets_text = true;
INSERT INTO review_versions TABLE restored_versions;
INSERT INTO loaded_versions SELECT int8range(id, id, '[]') FROM restored_versions

-- mark_stale --
INSERT INTO stale_reviews
SELECT key, review_id FROM revisions JOIN review_versions USING (id, key, review_id)
UNION SELECT key, review_id FROM restored_versions

-- count_erased --
SELECT count(*) FROM erased

-- may_have_erased_keys --
-- Rejects are compared with erased content only as they are written.
SELECT EXISTS (SELECT FROM pending_rejects)
    OR EXISTS (SELECT FROM erased JOIN review_versions USING (key))

-- list_reviews_without_id --
SELECT source, external_id, author, title, left(text, 1), replace(text_hash::text, '-', ''), reviewed_at
FROM review_versions
WHERE id >= %(first_id)s AND load_id = %(load_id)s AND id = review_id AND external_id IS NULL

-- count_rejects --
-- Drops the rejects of erased reviews, and counts the others by reason.
DELETE FROM pending_rejects a USING erased WHERE erased.key IN (a.key, a.fingerprint);
SELECT reason, count(*) AS row_count, min(line) AS first_line FROM pending_rejects
GROUP BY 1 ORDER BY 2 DESC, 1

-- save_rejects --
INSERT INTO rejected_rows AS existing (
    load_ids, line, reason, key, fingerprint, source, external_id, product, author, reviewed_at,
    updated_at, local_time, rating, label, title, text, raw,
    country, app_version, language, metadata, tone_label
)
SELECT ARRAY[%(load_id)s], *
FROM (SELECT DISTINCT ON (key, fingerprint) * FROM pending_rejects ORDER BY key, fingerprint, line)
    AS deduplicated
ORDER BY line
ON CONFLICT (key, fingerprint) DO UPDATE SET load_ids = existing.load_ids || excluded.load_ids
WHERE NOT existing.load_ids @> excluded.load_ids

-- mark_corrected_rejects --
-- A reject is corrected by a valid row with its key, or by a valid row with its reject id.
UPDATE rejected_rows r SET mended_by = %(load_id)s, mended_key = r.key
WHERE mended_by IS NULL
  AND EXISTS (SELECT FROM review_versions v WHERE v.key = r.key AND v.id >= %(first_id)s)
  AND NOT EXISTS (SELECT FROM pending_rejects a WHERE a.key = r.key);
UPDATE rejected_rows r SET mended_by = %(load_id)s, mended_key = corrected.key
FROM unnest(%(reject_ids)s::bigint[], %(keys)s::uuid[]) AS corrected (id, key)
WHERE r.id = corrected.id AND r.mended_by IS NULL
