-- lock_source --
SELECT pg_advisory_xact_lock_shared(1853057140, 0);
SELECT pg_advisory_xact_lock(1853057141, hashtext(%(source)s))

-- lock_all_sources --
SELECT pg_advisory_xact_lock(1853057140, 0)

-- create_stale_table --
CREATE TEMP TABLE stale_reviews (key uuid NOT NULL, review_id bigint NOT NULL) ON COMMIT DROP

-- mark_all_stale --
INSERT INTO stale_reviews SELECT key, id FROM reviews

-- compute_merged --
-- Recomputes each stale review from its versions, and returns the number that changed.
-- The latest text is current. Every other column takes its latest non-null value, so an input that
-- lacks a column clears nothing. Ratings, labels and titles come only from versions with that text.
ANALYZE stale_reviews;
CREATE TEMP TABLE merged_reviews ON COMMIT DROP AS
WITH timed AS (
    SELECT
        v.id, v.review_id, v.load_id, v.text_hash, v.split_hash, v.rating, v.rating_share,
        v.label, v.star_label, v.has_text, v.product, v.author, v.title, l.opened_at,
        v.country, v.app_version, v.language, v.metadata, v.tone_label, v.sets_text,
        v.date_is_approximate IS true AS date_is_approximate, v.date_is_unreadable, v.default_day,
        instant(v.reviewed_at, v.local_time, %(time_zone)s) AS reviewed_at,
        coalesce(octet_length(v.text), 0) AS size,
        CASE
            -- An update time with no zone may be up to 14 hours ahead of a later one that has one.
            WHEN version_time IS NOT NULL AND v.local_time AND v.updated_at IS NOT NULL
                AND v.id < max(v.id) FILTER (WHERE NOT v.local_time) OVER (PARTITION BY v.review_id)
                THEN v.updated_at - interval '14 hours'
            ELSE version_time
        END AS version_time,
        min(v.id) OVER (PARTITION BY v.review_id, v.text_hash) AS first_with_text
    FROM stale_reviews u
    JOIN review_versions v USING (key)
    JOIN loads l ON l.id = v.load_id
    CROSS JOIN ordering_time(
        instant(coalesce(v.updated_at, v.reviewed_at), v.local_time, %(time_zone)s), l.opened_at
    ) AS version_time
), versions AS (
    -- An undated version sorts after the versions that were loaded before it.
    SELECT *, CASE WHEN sets_text IS false THEN '-infinity' ELSE coalesce(
        version_time, max(version_time) OVER (PARTITION BY review_id ORDER BY id), '-infinity'
    ) END AS sort_time
    FROM timed
), ranked AS (
    -- A replaced text becomes current again only through a later date or `sets_text`.
    SELECT *, first_with_text = first_value(first_with_text) OVER (
        PARTITION BY review_id
        ORDER BY coalesce(sets_text, version_time IS NOT NULL OR id = first_with_text) DESC,
            sort_time DESC, CASE WHEN sets_text THEN id ELSE first_with_text END DESC
    ) AS is_current,
    num_nonnulls(label, tone_label) > 0 AS is_labelled
    FROM versions
), merged AS (
    SELECT
        review_id AS id,
        min(id) FILTER (WHERE is_current) AS version_id,
        min(size) FILTER (WHERE is_current) AS size,
        bool_or(has_text) FILTER (WHERE is_current) AS has_text,
        CASE WHEN bool_or(date_is_unreadable) IS NOT true THEN min(opened_at) END AS default_time,
        min(default_day)::date AS default_day,
        (array_agg(text_hash) FILTER (WHERE is_current))[1] AS text_hash,
        (array_agg(split_hash ORDER BY id) FILTER (WHERE is_current))[1] AS split_hash,
        (array_agg(reviewed_at ORDER BY date_is_approximate, sort_time DESC, id DESC)
            FILTER (WHERE reviewed_at IS NOT NULL))[1] AS reviewed_at,
        array_agg(reviewed_at) FILTER (WHERE date_is_approximate) AS approximate_times,
        (array_agg(product ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE product IS NOT NULL))[1] AS product,
        (array_agg(author ORDER BY author ~* %(placeholder_pattern)s, sort_time DESC, id DESC)
            FILTER (WHERE author IS NOT NULL))[1] AS author,
        (array_agg(country ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE country IS NOT NULL))[1] AS country,
        (array_agg(app_version ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE app_version IS NOT NULL))[1] AS app_version,
        (array_agg(language ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE language IS NOT NULL))[1] AS language,
        merge_objects(metadata ORDER BY is_current, id) AS metadata,
        (array_agg(title ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE is_current AND title IS NOT NULL))[1] AS title,
        (array_agg(rating ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE is_current AND rating IS NOT NULL))[1] AS rating,
        (array_agg(rating_share ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE is_current AND rating IS NOT NULL))[1] AS rating_share,
        -- An explicit label takes precedence over one derived from the rating.
        (array_agg(coalesce(label, star_label) ORDER BY is_labelled DESC, sort_time DESC, id DESC)
            FILTER (WHERE is_current AND (is_labelled OR rating IS NOT NULL)))[1] AS label,
        (array_agg(load_id ORDER BY is_labelled DESC, sort_time DESC, id DESC)
            FILTER (WHERE is_current AND (is_labelled OR rating IS NOT NULL)))[1] AS label_load_id,
        (array_agg(tone_label ORDER BY sort_time DESC, id DESC)
            FILTER (WHERE is_current AND is_labelled))[1] AS tone_label
    FROM ranked GROUP BY review_id
)
SELECT
    m.*,
    (m.reviewed_at = ANY (m.approximate_times)) IS true AS date_is_approximate,
    coalesce(
        (m.reviewed_at AT TIME ZONE %(time_zone)s)::date, m.default_day,
        (m.default_time AT TIME ZONE %(time_zone)s)::date
    ) AS day,
    (m.text_hash, m.title, m.has_text) IS DISTINCT FROM (r.text_hash, r.title, r.has_text)
        AS text_changed,
    -- Filling in one of the last four fields is not an edit.
    (m.reviewed_at, m.product, m.author, m.rating, m.label)
        IS DISTINCT FROM (r.reviewed_at, r.product, r.author, r.rating, r.label)
        OR m.country <> r.country OR m.app_version <> r.app_version OR m.language <> r.language
        OR m.tone_label <> r.tone_label AS fields_changed
FROM merged m JOIN reviews r USING (id);
SELECT count(*) FROM merged_reviews WHERE text_changed OR fields_changed

-- apply_merged --
DELETE FROM scores WHERE review_id IN (SELECT id FROM merged_reviews WHERE text_changed);
DELETE FROM unscored WHERE review_id IN (SELECT id FROM merged_reviews WHERE text_changed);
DELETE FROM pending WHERE (rescore, review_id) IN (
    SELECT rescore, id FROM merged_reviews, unnest('{false,true}'::boolean[]) AS rescore
    WHERE text_changed
);
INSERT INTO pending (review_id, size, rescore)
SELECT id, size, false FROM merged_reviews WHERE text_changed AND has_text;

UPDATE reviews r
SET version_id = s.version_id, text_hash = s.text_hash, split_hash = s.split_hash,
    reviewed_at = s.reviewed_at, day = s.day, size = s.size, rating = s.rating,
    rating_share = s.rating_share, label = s.label, has_text = s.has_text, product = s.product,
    label_load_id = CASE WHEN num_nonnulls(s.label, s.tone_label) > 0 THEN s.label_load_id END,
    author = s.author, title = s.title, country = s.country, app_version = s.app_version,
    language = s.language, metadata = s.metadata, date_is_approximate = s.date_is_approximate,
    tone_label = s.tone_label
FROM merged_reviews s WHERE s.id = r.id
