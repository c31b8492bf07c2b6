-- select_settled_version_id --
-- Loads run concurrently, so a higher id can commit before a lower one.
SELECT settled_version_id()

-- lock_checkpoint --
-- The changes since the last check, up to the first review whose score is pending.
SELECT
    p.version_id AS after_version_id,
    least(
        %(settled_version_id)s,
        (SELECT min(review_id) - 1 FROM pending WHERE NOT rescore AND review_id > p.version_id)
    ) AS through_version_id,
    p.corrected_at AS corrected_after,
    (SELECT max(corrected_at) FROM corrections WHERE corrected_at > p.corrected_at)
        AS corrected_through,
    (SELECT day FROM pending WHERE rescore ORDER BY day DESC NULLS LAST LIMIT 1)
        AS last_outdated_day,
    (SELECT model_version FROM model_deployments WHERE live_until IS NULL) AS model_version
FROM health_progress p FOR UPDATE

-- advance_checkpoint --
UPDATE health_progress
SET version_id = greatest(version_id, %(through_version_id)s),
    corrected_at = greatest(corrected_at, %(corrected_through)s)

-- sample_changed_reviews --
-- For each source, a sample of the reviews that are new or edited: newest day first, in hash order.
WITH changed AS (
    SELECT r.source, r.id, r.day, r.key, r.has_text
    FROM reviews r
    WHERE r.id > %(after_version_id)s AND r.id <= %(through_version_id)s
    UNION ALL
    SELECT r.source, r.id, r.day, r.key, r.has_text
    FROM reviews r
    WHERE r.id = ANY (ARRAY(
        SELECT review_id FROM review_versions
        WHERE id > %(after_version_id)s AND id <= %(through_version_id)s
          AND review_id <= %(after_version_id)s
    ))
), ranked AS (
    SELECT source, id, day,
        row_number() OVER (PARTITION BY source ORDER BY day DESC, key) AS rank
    -- A date in the future must not shift the period that is checked.
    FROM changed WHERE has_text AND day <= current_date + 1
)
SELECT
    r.source, array_agg(r.id ORDER BY rank) AS review_ids, max(r.day) AS last_day,
    (SELECT min(day) FROM changed c WHERE c.source = r.source) AS first_day
FROM ranked r WHERE rank <= %(limit)s GROUP BY r.source ORDER BY r.source

-- select_drift_state --
SELECT
    reference AS reference_ids, waiting AS pending_ids, finding AS finding_key,
    drifting_checks AS drifting_check_count
FROM health_samples WHERE source = %(source)s

-- save_drift_state --
INSERT INTO health_samples (source, reference, waiting, finding, drifting_checks)
VALUES (%(source)s, %(reference_ids)s, %(pending_ids)s, %(finding_key)s, %(drifting_check_count)s)
ON CONFLICT (source) DO UPDATE SET
    reference = excluded.reference, waiting = excluded.waiting, finding = excluded.finding,
    drifting_checks = excluded.drifting_checks

-- has_outdated_score --
SELECT EXISTS (SELECT FROM pending WHERE rescore AND review_id = ANY (%(review_ids)s::bigint[]))

-- select_features --
-- Excludes possible training rows, which have higher confidence and fewer unknown words.
SELECT
    r.id, s.probability, s.words, s.unknown_share, (s.review_id IS NULL)::integer AS is_unsupported,
    (r.label = (s.sentiment = 'positive'))::integer AS agrees
FROM unnest(%(review_ids)s::bigint[]) WITH ORDINALITY AS sample (id, rank)
JOIN reviews r USING (id)
LEFT JOIN scores s ON s.review_id = r.id
LEFT JOIN unscored u ON u.review_id = r.id
WHERE (s.review_id IS NOT NULL OR u.status = 'unsupported_language')
  AND (side(r.split_hash) = 'holdout' OR r.id >= (
      SELECT coalesce(max(upper(trained_on)), 0) FROM model_files
      WHERE model_version IN (SELECT model_version FROM model_deployments)
  ))
ORDER BY rank

-- select_correction_agreement --
SELECT
    r.source, coalesce(max(r.day), current_date) AS day, count(*) AS reviews,
    avg((c.label = (s.sentiment = 'positive'))::integer)::float8 AS value
FROM current_corrections c
JOIN reviews r ON r.id = c.review_id
JOIN scores s ON s.review_id = r.id
WHERE c.corrected_at > %(corrected_after)s AND c.corrected_at <= %(corrected_through)s
  AND c.label IS NOT NULL
GROUP BY 1

-- select_product_days --
SELECT product, day - %(first_day)s AS day_index, reviews, scored, negative FROM daily_sentiment
WHERE source = %(source)s AND day BETWEEN %(first_day)s AND %(last_day)s

-- select_known_anomalies --
SELECT product, measure, day, finding, coalesce(topics, '{}') AS topics FROM model_health
WHERE finding IS NOT NULL AND source = %(source)s
  AND measure IN ('negative_share', 'volume', 'topic_complaints')
  AND day BETWEEN %(first_day)s AND %(last_day)s
ORDER BY health_id

-- insert_measurement --
INSERT INTO model_health (
    run_id, model_version, source, product, day, measure, reviews, value, reference, p_value,
    finding, message, topics, review_ids
) VALUES (
    %(run_id)s, %(model_version)s, %(source)s, %(product)s, %(day)s, %(measure)s, %(reviews)s,
    %(value)s, %(reference)s, %(p_value)s, %(finding)s, %(message)s, %(topics)s::text[],
    %(review_ids)s::bigint[]
)

-- select_findings --
-- The latest measurement of each finding.
SELECT DISTINCT ON (finding)
    finding AS key, source, product, max(day) AS day,
    array_agg(measure ORDER BY health_id) AS measures,
    format(
        '%%s: %%s.', concat_ws(', ', source, product), string_agg(message, '; ' ORDER BY health_id)
    ) AS message,
    coalesce(max(topics), '{}') AS topics, coalesce(max(review_ids), '{}') AS review_ids
FROM model_health
WHERE finding IS NOT NULL AND checked_at > now() - %(hours)s * interval '1 hour'
GROUP BY finding, source, product, checked_at
ORDER BY finding, checked_at DESC
