-- count_labels --
SELECT
    count(*) FILTER (WHERE e.label) AS positive,
    count(*) FILTER (WHERE NOT e.label) AS negative,
    count(*) FILTER (WHERE a.review_id IS NULL) AS new_count,
    count(a.review_id) AS previous_count
FROM examples e
LEFT JOIN attempted_labels a
    ON (a.review_id, a.text_hash) = (e.id, e.text_hash)
    AND (a.label, a.annotation) IS NOT DISTINCT FROM (e.label, e.annotation)
    AND (a.run_id IS NULL OR a.run_id IN (SELECT run_id FROM model_versions WHERE verdict <> '{}'))
WHERE e.label IS NOT NULL OR e.annotation IS NOT NULL

-- mark_labels_attempted --
INSERT INTO attempted_labels AS a (review_id, text_hash, label, annotation, run_id)
SELECT id, text_hash, label, annotation, %(run_id)s FROM examples
WHERE label IS NOT NULL OR annotation IS NOT NULL ORDER BY id
ON CONFLICT (review_id) DO UPDATE
SET text_hash = excluded.text_hash, label = excluded.label, annotation = excluded.annotation,
    run_id = excluded.run_id
WHERE (a.text_hash, a.label, a.annotation)
        IS DISTINCT FROM (excluded.text_hash, excluded.label, excluded.annotation)
   OR a.run_id IS NOT NULL
      AND NOT EXISTS (SELECT FROM model_versions WHERE run_id = a.run_id AND verdict <> '{}')

-- sample_splits --
-- Hash order is pseudo-random and deterministic. If is_distinct, duplicates of a text with the same
-- labels count once, because they are not independent observations. A review is left out if a model
-- in unseen_by, or an ancestor of one, was trained on it or on a duplicate.
WITH RECURSIVE lineage AS (
    SELECT unnest(%(unseen_by)s::integer[]) AS model_version
    UNION
    SELECT parent_version FROM model_versions JOIN lineage USING (model_version)
), trained AS MATERIALIZED (
    SELECT range_agg(id_range) AS review_ids
    FROM model_files JOIN lineage USING (model_version), unnest(trained_on) AS id_range
), seen AS MATERIALIZED (
    SELECT DISTINCT split_hash FROM reviews
    WHERE (SELECT review_ids IS NOT NULL FROM trained)
      AND side(split_hash) = ANY (%(splits)s::text[]) AND id <@ (SELECT review_ids FROM trained)
), used_tones AS (
    -- A "positive" label excludes "neutral" only in a source that uses the label "neutral".
    SELECT
        source,
        avg((tone_label = 'neutral')::integer) >= 0.01 AS uses_neutral,
        avg((tone_label = 'mixed')::integer) >= 0.01 AS uses_mixed
    FROM reviews WHERE tone_label IS NOT NULL GROUP BY source
), selected AS (
    SELECT DISTINCT ON (
        split_hash, label, annotation, source, CASE WHEN NOT %(is_distinct)s THEN id END
    ) *
    FROM examples e
    WHERE side = ANY (%(splits)s::text[])
      AND CASE
          WHEN label IS NOT NULL THEN 'labelled'
          WHEN annotation IS NOT NULL THEN 'annotated'
          ELSE 'unlabelled'
      END = ANY (%(kinds)s::text[])
      AND NOT EXISTS (SELECT FROM seen WHERE seen.split_hash = e.split_hash)
    ORDER BY split_hash, label, annotation, source, CASE WHEN NOT %(is_distinct)s THEN id END, id
    LIMIT %(max_rows)s
), sized AS (
    SELECT *, sum(size) OVER (ORDER BY split_hash, id) - size AS bytes_before FROM selected
)
SELECT
    e.id, e.split_hash, e.source, e.title, v.text, e.product, e.label, e.rating_share, e.tone,
    e.is_corrected OR coalesce(u.uses_neutral, false) AS excludes_neutral,
    e.is_corrected OR coalesce(u.uses_mixed, false) AS excludes_mixed,
    e.topic_corrections
FROM sized e
JOIN review_versions v ON v.id = e.version_id
LEFT JOIN used_tones u ON u.source = e.source
WHERE bytes_before < %(max_bytes)s
ORDER BY e.split_hash, e.id

-- sample_scorable --
-- Up to max_rows reviews per source, except those that the live model left unscored.
SELECT r.id, r.split_hash, r.source, r.title, v.text, r.product, r.label, r.rating_share
FROM (
    SELECT *, row_number() OVER (PARTITION BY source ORDER BY split_hash) AS row_index
    FROM reviews WHERE has_text AND NOT EXISTS (SELECT FROM unscored WHERE review_id = id)
) r
JOIN review_versions v ON v.id = r.version_id
WHERE row_index <= %(max_rows)s

-- list_unvalidated_loads --
SELECT l.id, l.source, l.name, count(*) AS label_count
FROM loads l JOIN reviews r ON r.label_load_id = l.id
WHERE l.label_verdict IS NULL AND r.has_text
GROUP BY l.id ORDER BY l.id

-- sample_loads --
WITH selected AS (
    SELECT * FROM reviews WHERE label_load_id = ANY (%(load_ids)s::bigint[]) AND has_text
    ORDER BY key LIMIT %(max_rows)s
)
SELECT r.id, r.split_hash, r.source, r.title, v.text, r.product, r.label, r.rating_share
FROM selected r JOIN review_versions v ON v.id = r.version_id

-- set_label_verdict --
UPDATE loads SET label_verdict = %(verdict)s WHERE id = ANY (%(load_ids)s::bigint[])
