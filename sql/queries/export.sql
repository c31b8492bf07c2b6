-- reviews --
-- The select list defines the columns of the exported file. A filtered export looks up the topics
-- of each review, and a full one merges them in. The planner removes the unused branch.
WITH topic_lists AS NOT MATERIALIZED (
    SELECT review_id, array_to_json(array_agg(topic_row)) AS topics
    FROM (SELECT * FROM review_topics ORDER BY review_id, topic, sentiment) AS t,
        LATERAL (SELECT topic, sentiment, probability, passage) AS topic_row
    GROUP BY review_id
)
SELECT
    review_id, source, external_id, product, reviewed_at, day, rating, title, text, label, status,
    sentiment, probability, uncertain, model_version, run_id, scored_at,
    rating_share, tone, predicted_stars, language, country, app_version, metadata,
    date_is_approximate, tone_label,
    CASE WHEN status = 'scored' THEN coalesce(
        CASE WHEN %(is_filtered)s THEN (SELECT topics FROM topic_lists WHERE review_id = r.review_id)
            ELSE topics END,
        '[]'
    ) END AS topics
FROM review_scores r LEFT JOIN topic_lists USING (review_id)
WHERE (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR product = %(product)s)
  AND (%(sentiment)s IS NULL OR sentiment = %(sentiment)s)
  AND (%(status)s IS NULL OR status = %(status)s)
  AND (%(since)s::date IS NULL OR day >= %(since)s::date)
  AND (%(until)s::date IS NULL OR day <= %(until)s::date)
ORDER BY review_id

-- rejects --
-- Each field is named after its role, so that ingesting the file maps the column back to it.
-- `date` has a UTC offset only if the input had one.
SELECT
    r.id AS nightscore_reject_id, r.reason, r.source, l.name AS file, r.line, r.external_id AS id,
    r.text, r.title, r.product, r.author,
    to_char(r.reviewed_at, 'YYYY-MM-DD"T"HH24:MI:SS.US')
        || CASE WHEN r.local_time THEN '' ELSE 'Z' END AS date,
    to_char(r.updated_at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS updated,
    r.rating, l.layout->>'scale' AS rating_scale,
    CASE r.label WHEN true THEN 'positive' WHEN false THEN 'negative' END AS label, r.raw,
    r.country, r.app_version, r.language, r.metadata, r.tone_label
FROM rejected_rows r
JOIN loads l ON l.id = r.load_ids[1]
WHERE r.mended_by IS NULL AND (%(source)s IS NULL OR r.source = %(source)s)
ORDER BY r.id
