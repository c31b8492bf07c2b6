-- list_days --
-- The days that have a review of the source and product, each with its number of all reviews.
SELECT day, sum(reviews) AS review_count
FROM (TABLE daily_totals UNION ALL TABLE daily_changes) AS parts
WHERE day BETWEEN %(first_day)s AND %(last_day)s
GROUP BY 1
HAVING sum(reviews) FILTER (
    WHERE (%(source)s IS NULL OR source = %(source)s)
      AND (%(product)s IS NULL OR product = %(product)s)
) > 0
ORDER BY 1 DESC

-- scan_window --
-- Returns the matches among the first `window_size` reviews of `days` after the cursor. If there
-- are that many, it also returns the last of them, with `is_match` false. No days means undated.
WITH scanned AS MATERIALIZED (
    SELECT id, day, version_id, external_id, text_hash, title, language, rating_share
    FROM reviews
    WHERE (day = ANY (%(days)s::date[]) OR %(is_undated)s AND day IS NULL)
      AND (%(cursor_id)s IS NULL OR day IS DISTINCT FROM %(cursor_day)s OR id < %(cursor_id)s)
      AND (%(source)s IS NULL OR source = %(source)s)
      AND (%(product)s IS NULL OR product = %(product)s)
      AND (%(rating)s IS NULL OR rating = %(rating)s)
      AND (%(country)s IS NULL OR country = %(country)s)
      AND (%(app_version)s IS NULL OR app_version = %(app_version)s)
      AND (%(metadata)s IS NULL OR metadata ->> %(metadata_key)s = %(metadata_value)s)
      AND CASE %(disagreement)s
          WHEN 'negative' THEN rating_share >= %(min_positive_share)s
          WHEN 'positive' THEN rating_share <= %(max_negative_share)s
          ELSE true
      END
    ORDER BY day DESC, id DESC LIMIT %(window_size)s
), matches AS (
    SELECT r.id, r.day
    FROM scanned r
    LEFT JOIN review_versions v ON v.id = r.version_id
    LEFT JOIN scores s ON s.review_id = r.id
    LEFT JOIN unscored u ON u.review_id = r.id
    LEFT JOIN corrections c
        ON c.review_id = r.id AND c.text_hash = get_content_hash(r.text_hash, r.title)
    WHERE (
        %(text)s IS NULL OR r.external_id = %(text)s
        OR concat_ws(E'\n', r.title, v.text) ~ ALL (%(patterns)s::text[])
      )
      AND (%(sentiment)s IS NULL OR s.review_id IS NOT NULL
           AND coalesce(c.label, s.sentiment = 'positive') = (%(sentiment)s = 'positive'))
      AND (%(tone)s IS NULL OR s.review_id IS NOT NULL AND coalesce(c.tone, s.tone) = %(tone)s)
      AND (%(language)s IS NULL OR coalesce(s.language, u.language, r.language) = %(language)s)
      AND (%(disagreement)s IS NULL OR s.sentiment = %(disagreement)s AND NOT s.uncertain)
      AND CASE %(status)s
          WHEN 'not_scored' THEN s.review_id IS NULL
          WHEN 'uncertain' THEN s.uncertain
          WHEN 'corrected' THEN c.review_id IS NOT NULL
              OR r.id IN (SELECT review_id FROM current_topic_corrections)
          ELSE true
      END
      AND (%(topic)s IS NULL AND %(topic_sentiment)s IS NULL OR EXISTS (
          SELECT FROM counted_topics t
          WHERE t.review_id = r.id AND (%(topic)s IS NULL OR t.topic = %(topic)s)
            AND (%(topic_sentiment)s IS NULL OR t.sentiment = %(topic_sentiment)s)
          OFFSET 0
      ))
    ORDER BY r.day DESC, r.id DESC LIMIT %(limit)s
)
SELECT id, day, true AS is_match FROM matches
UNION ALL
(SELECT id, day, false FROM scanned ORDER BY day DESC, id DESC OFFSET %(window_size)s - 1)
ORDER BY is_match DESC, day DESC, id DESC

-- select_field_values --
SELECT
    array_remove(array_agg(DISTINCT rating), NULL) AS rating,
    array_remove(array_agg(DISTINCT language), NULL) AS language,
    array_remove(array_agg(DISTINCT country), NULL) AS country,
    array_remove(array_agg(DISTINCT app_version), NULL) AS app_version
FROM (
    SELECT rating, language, country, app_version FROM review_scores
    WHERE day = ANY (%(days)s::date[])
      AND (%(source)s IS NULL OR source = %(source)s)
      AND (%(product)s IS NULL OR product = %(product)s)
    LIMIT %(limit)s
) AS sample
HAVING count(*) > 0

-- select_reviews --
SELECT
    s.review_id, s.external_id, s.source, s.product, s.day, s.rating, s.title,
    left(s.text, 20000) AS text, s.language, s.country, s.app_version, s.metadata, s.status,
    s.label, s.sentiment, s.tone, s.probability, c.tone AS corrected_tone,
    c.review_id IS NOT NULL OR EXISTS (
        SELECT FROM current_topic_corrections t WHERE t.review_id = s.review_id
    ) AS is_corrected,
    get_content_hash(r.text_hash, r.title)::text AS content_hash,
    (
        SELECT coalesce(json_agg(t ORDER BY t.sentiment, t.topic), '[]')
        FROM (
            SELECT topic, sentiment, passage FROM counted_topics WHERE review_id = s.review_id
        ) AS t
    ) AS topics
FROM review_scores s
JOIN reviews r ON r.id = s.review_id
LEFT JOIN current_corrections c ON c.review_id = r.id
WHERE s.review_id = ANY (%(review_ids)s::bigint[])
ORDER BY array_position(%(review_ids)s::bigint[], s.review_id)
