-- select_today --
SELECT (now() AT TIME ZONE time_zone)::date FROM reporting

-- configure_planner --
-- A period is a small part of the tables, so its reviews are looked up by index.
SET LOCAL enable_seqscan = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL random_page_cost = 1.1;
SET LOCAL work_mem = '64MB'

-- select_newest_days --
-- From the tables behind `daily_sentiment`, since the view would aggregate every day of all time.
SELECT
    source,
    max(day) FILTER (WHERE day <= (SELECT (now() AT TIME ZONE time_zone)::date FROM reporting))
        AS day
FROM daily_totals t FULL JOIN (
    SELECT day, source, product, sum(reviews) AS reviews FROM daily_changes GROUP BY 1, 2, 3
) AS c USING (day, source, product)
WHERE coalesce(t.reviews, 0) + coalesce(c.reviews, 0) > 0
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR product = %(product)s)
GROUP BY source

-- select_days --
SELECT
    source, product, day, reviews::bigint, scored::bigint,
    (tone_negative + tone_neutral + tone_mixed + tone_positive)::bigint, negative::bigint
FROM daily_sentiment
WHERE day BETWEEN %(baseline_since)s AND %(until)s
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR coalesce(product, '') = %(product)s)

-- select_topics --
SELECT
    source, nullif(product, ''), topic, day >= %(since)s, sum(negative), sum(positive)
FROM (TABLE daily_topic_totals UNION ALL TABLE daily_topic_changes) AS parts
WHERE day BETWEEN %(baseline_since)s AND %(until)s
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR product = %(product)s)
GROUP BY source, product, topic, day >= %(since)s

-- select_daily_complaints --
-- Here and below, `selection` is {source: {product: value}}, and its keys select the products.
SELECT source, product, day, topic, negative::bigint FROM daily_topics
WHERE day >= %(baseline_since)s AND day < %(since)s AND negative > 0
  AND (%(source)s IS NULL OR source = %(source)s)
  AND %(selection)s::jsonb #> ARRAY[source, coalesce(product, '')] IS NOT NULL

-- select_slices --
-- One row for each slice and complaint, and one with an empty topic for the slice's totals.
WITH scoped AS MATERIALIZED (
    SELECT
        r.id, r.source, r.product, r.app_version, r.country, slice.language, slice.by_value,
        s.tone IS NOT NULL AS has_tone, s.sentiment = 'negative' AS is_negative
    FROM reviews r JOIN counted_scores s ON s.review_id = r.id,
    LATERAL (
        SELECT
            %(selection)s::jsonb #> ARRAY[r.source, coalesce(r.product, '')],
            get_review_field('language', r, s),
            CASE WHEN %(by)s NOT IN ('app_version', 'country', 'language')
                THEN get_review_field(%(by)s, r, s) END
    ) AS slice (selected, language, by_value)
    WHERE r.day BETWEEN %(since)s AND %(until)s AND selected IS NOT NULL
      AND (selected = '[]' OR selected ?| ARRAY[r.app_version, r.country, slice.language, by_value])
), outcomes AS (
    SELECT *, '' AS topic FROM scoped
    UNION ALL
    SELECT scoped.*, topic
    -- OFFSET 0 forces a lookup for each review. A join with this view reads every stored topic.
    FROM scoped, LATERAL (
        SELECT topic FROM counted_topics WHERE review_id = id AND sentiment = 'negative' OFFSET 0
    ) AS t
)
SELECT
    source, product,
    CASE 0
        WHEN grouping(app_version) THEN 'app_version' WHEN grouping(country) THEN 'country'
        WHEN grouping(language) THEN 'language' ELSE %(by)s
    END,
    coalesce(app_version, country, language, by_value),
    topic, count(*), count(*) FILTER (WHERE has_tone), count(*) FILTER (WHERE is_negative)
FROM outcomes
GROUP BY source, product, topic, GROUPING SETS (app_version, country, language, by_value)
HAVING count(*) >= %(min_count)s AND coalesce(app_version, country, language, by_value) <> ''

-- select_passages --
-- The value in `selection` maps "sentiment:topic" to the [field, value] of a preferred slice, and
-- "stride" to n, where one review in n is read.
SELECT * FROM (
    SELECT
        r.source, r.product, t.topic, t.sentiment, r.id AS review_id, t.passage,
        row_number() OVER (
            PARTITION BY r.source, r.product, t.topic, t.sentiment
            ORDER BY
                CASE WHEN t.slice <> '[]' THEN (
                    SELECT get_review_field(t.slice ->> 0, r, s) = t.slice ->> 1
                    FROM counted_scores s WHERE review_id = r.id
                ) END IS TRUE DESC,
                length(t.passage) BETWEEN 25 AND 200 DESC, t.probability DESC, r.id DESC
        ) AS rank
    FROM reviews r, LATERAL (
        SELECT
            topic, sentiment, probability, left(passage, 400) AS passage,
            %(selection)s::jsonb
                #> ARRAY[r.source, coalesce(r.product, ''), sentiment || ':' || topic] AS slice
        FROM counted_topics WHERE review_id = r.id OFFSET 0
    ) AS t
    WHERE r.day BETWEEN %(since)s AND %(until)s
      AND hashint8(r.id) %% (
          %(selection)s::jsonb #> ARRAY[r.source, coalesce(r.product, ''), 'stride']
      )::integer = 0
      AND t.slice IS NOT NULL AND t.passage <> ''
) AS ranked
WHERE rank <= %(limit)s ORDER BY rank

-- select_openings --
-- The most negative reviews, then the most positive.
SELECT
    ranked.*, NULL AS topic,
    (SELECT left(coalesce(text, title, ''), 400) FROM review_scores WHERE review_id = ranked.review_id)
        AS passage
FROM (
    SELECT
        r.source, r.product, r.id AS review_id, s.sentiment,
        row_number() OVER (
            PARTITION BY r.source, r.product
            ORDER BY s.sentiment, s.words >= 5 DESC, abs(s.probability - 0.5) DESC, r.id DESC
        ) AS rank
    FROM reviews r
    JOIN counted_scores s ON s.review_id = r.id
    WHERE r.day BETWEEN %(since)s AND %(until)s
      AND %(selection)s::jsonb #> ARRAY[r.source, coalesce(r.product, '')] IS NOT NULL
) AS ranked
WHERE rank <= %(limit)s ORDER BY rank

-- has_metadata_key --
SELECT true FROM reviews
WHERE day BETWEEN %(baseline_since)s AND %(until)s AND metadata ? %(by)s
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR coalesce(product, '') = %(product)s)
LIMIT 1

-- select_metadata_keys --
SELECT DISTINCT jsonb_object_keys(metadata) FROM reviews
WHERE day BETWEEN %(since)s AND %(until)s AND jsonb_typeof(metadata) = 'object'
  AND (%(source)s IS NULL OR source = %(source)s)
  AND (%(product)s IS NULL OR coalesce(product, '') = %(product)s)
ORDER BY 1 LIMIT 50

-- select_breakdown --
SELECT
    source, product, value, scored, share_negative, baseline_scored, baseline_share_negative,
    (SELECT mode() WITHIN GROUP (ORDER BY t.topic)
     FROM unnest(review_ids) AS id, LATERAL (
         SELECT topic FROM counted_topics WHERE review_id = id AND sentiment = 'negative' OFFSET 0
     ) AS t) AS top_complaint
FROM (
    SELECT
        source, product, value,
        count(*) FILTER (WHERE is_period) AS scored,
        avg(is_negative) FILTER (WHERE is_period)::float8 AS share_negative,
        count(*) FILTER (WHERE NOT is_period) AS baseline_scored,
        avg(is_negative) FILTER (WHERE NOT is_period)::float8 AS baseline_share_negative,
        array_agg(id) FILTER (WHERE is_period) AS review_ids,
        row_number() OVER (
            PARTITION BY source, product ORDER BY count(*) FILTER (WHERE is_period) DESC, value
        ) AS rank
    FROM (
        SELECT
            r.id, r.source, r.product, nullif(get_review_field(%(by)s, r, s), '') AS value,
            r.day >= %(since)s AS is_period, (s.sentiment = 'negative')::integer AS is_negative
        FROM reviews r
        JOIN counted_scores s ON s.review_id = r.id
        WHERE r.day BETWEEN %(baseline_since)s AND %(until)s
          AND %(selection)s::jsonb #> ARRAY[r.source, coalesce(r.product, '')] IS NOT NULL
    ) AS scoped
    GROUP BY source, product, value
) AS ranked
WHERE rank <= %(limit)s AND scored > 0 ORDER BY rank
