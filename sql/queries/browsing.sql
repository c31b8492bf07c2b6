-- select_product_ranges --
-- Aggregating the parts of `daily_sentiment` is several times faster than aggregating the view.
WITH changes AS (
    SELECT day, source, product, sum(reviews) AS reviews FROM daily_changes GROUP BY 1, 2, 3
)
SELECT
    source, nullif(product, '') AS product, min(day) AS first_day, max(day) AS last_day,
    max(day) FILTER (WHERE day <= current_date + 1) AS last_past_day
FROM daily_totals t FULL JOIN changes c USING (day, source, product)
WHERE coalesce(t.reviews, 0) + coalesce(c.reviews, 0) > 0
GROUP BY 1, 2 ORDER BY 1, 2

-- select_product_counts --
SELECT product, sum(scored) AS scored, sum(positive) AS positive
FROM (TABLE daily_totals UNION ALL TABLE daily_changes) AS parts
WHERE day BETWEEN %(first_day)s AND %(last_day)s AND product <> ''
  AND (%(source)s IS NULL OR source = %(source)s)
GROUP BY 1 HAVING sum(scored) > 0 ORDER BY 1

-- select_daily_counts --
SELECT
    day, sum(reviews) AS reviews, sum(scored) AS scored, sum(positive) AS positive,
    sum(scored - positive) AS negative, sum(rated) AS rated, sum(rating_sum)::float8 AS rating_sum,
    sum(tone_positive) AS tone_positive, sum(tone_negative) AS tone_negative,
    sum(tone_neutral) AS tone_neutral, sum(tone_mixed) AS tone_mixed
FROM (TABLE daily_totals UNION ALL TABLE daily_changes) AS parts
WHERE day BETWEEN %(first_day)s AND %(last_day)s
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR nullif(product, '') = %(product)s)
GROUP BY 1 HAVING sum(reviews) > 0 ORDER BY 1

-- select_daily_topic_counts --
SELECT day, topic, sum(positive) AS positive, sum(negative) AS negative
FROM (TABLE daily_topic_totals UNION ALL TABLE daily_topic_changes) AS parts
WHERE day BETWEEN %(first_day)s AND %(last_day)s
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR nullif(product, '') = %(product)s)
GROUP BY 1, 2

-- select_model_changes --
-- The last deployment of each day.
SELECT DISTINCT ON (day) live_from::date AS day, model_version, reason FROM model_deployments
WHERE reason <> 'first' AND live_from::date BETWEEN %(first_day)s AND %(last_day)s
ORDER BY day, deployment_id DESC

-- sample_negative_reviews --
-- One review in `stride`, selected by id before any text or score is fetched.
SELECT r.id AS review_id, left(concat_ws('. ', r.title, v.text), 3000) AS text
FROM reviews r
JOIN counted_scores s ON s.review_id = r.id
JOIN review_versions v ON v.id = r.version_id
WHERE r.day BETWEEN %(first_day)s AND %(last_day)s AND hashint8(r.id) %% %(stride)s = 0
  AND (%(source)s IS NULL OR r.source = %(source)s)
  AND (%(product)s IS NULL OR r.product = %(product)s)
  AND s.sentiment = 'negative'
ORDER BY r.day DESC, r.id DESC

-- select_length_histogram --
-- The bin widths double, since lengths range from one word to thousands.
SELECT
    (2 ^ floor(log(2, greatest(words, 1))))::integer AS min_words, sentiment,
    count(*) AS review_count
FROM (SELECT words, sentiment FROM scores ORDER BY review_id DESC LIMIT %(limit)s) AS latest
GROUP BY 1, 2 ORDER BY 1, 2

-- select_deployments --
SELECT model_version, reason, live_from, live_until FROM model_deployments
ORDER BY deployment_id DESC LIMIT %(limit)s

-- select_source_health --
SELECT DISTINCT ON (source, measure)
    source, measure, day, reviews, value, reference, message
FROM (
    SELECT * FROM model_health WHERE product IS NULL ORDER BY health_id DESC LIMIT 5000
) AS latest
ORDER BY source, measure, health_id DESC

-- select_runs --
SELECT
    run_id, kind, status, started_at,
    CASE
        WHEN kind <> 'retrain' OR status <> 'succeeded' THEN status
        WHEN details->>'promoted' = 'true' THEN 'promoted'
        WHEN details->>'trained' = 'true' THEN 'refused'
        ELSE 'not trained'
    END AS outcome,
    round(extract(epoch FROM finished_at - started_at))::integer AS seconds,
    (details->>'new')::bigint AS new, (details->>'rejected')::bigint AS rejected,
    (details->>'scored')::bigint AS scored, device,
    coalesce(error, details->>'reason') AS message
FROM runs WHERE %(kind)s IS NULL OR kind = %(kind)s ORDER BY run_id DESC LIMIT %(limit)s

-- count_rejects --
SELECT source, reason, count(*) AS row_count FROM rejects
GROUP BY 1, 2 ORDER BY 3 DESC LIMIT %(limit)s
