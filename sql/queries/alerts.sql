-- enqueue --
INSERT INTO alerts (event, message, source, product, topics, review_ids, sent_at)
VALUES (
    %(event)s, %(message)s, %(source)s, %(product)s, %(topics)s::text[], %(review_ids)s::bigint[],
    CASE WHEN %(is_sent)s THEN now() END
)
ON CONFLICT DO NOTHING

-- insert_digest --
-- A digest is built at delivery, so the row only anchors its deliveries, and is never queued.
INSERT INTO alerts (event, message, sent_at) VALUES (%(event)s, 'The digest.', now())
ON CONFLICT DO NOTHING

-- select_unsent --
SELECT
    event, message, source, product, topics, review_ids,
    ARRAY(SELECT url_hash FROM alert_deliveries d WHERE d.event = a.event) AS url_hashes
FROM alerts a WHERE sent_at IS NULL AND raised_at > now() - interval '7 days'
ORDER BY raised_at

-- select_quotes --
-- The passage on the first of `topics` that a review complains about, else the review's start.
SELECT
    r.review_id, t.topic, 'negative' AS sentiment,
    left(coalesce(t.passage, r.text, r.title, ''), 400) AS passage
FROM review_scores r LEFT JOIN LATERAL (
    SELECT topic, passage FROM counted_topics
    WHERE review_id = r.review_id AND sentiment = 'negative' AND topic = ANY (%(topics)s::text[])
    ORDER BY array_position(%(topics)s::text[], topic) LIMIT 1
) AS t ON true
WHERE r.review_id = ANY (%(review_ids)s::bigint[])
ORDER BY array_position(%(review_ids)s::bigint[], r.review_id)

-- claim_deliveries --
-- In event order, so that two concurrent runs cannot deadlock.
INSERT INTO alert_deliveries (event, url_hash)
SELECT event, %(url_hash)s FROM alerts WHERE event = ANY (%(events)s::text[]) ORDER BY event
ON CONFLICT DO NOTHING RETURNING event

-- mark_sent --
UPDATE alerts SET sent_at = now()
WHERE event = %(event)s AND sent_at IS NULL
  AND %(url_hashes)s::text[] <@ ARRAY(SELECT url_hash FROM alert_deliveries WHERE event = %(event)s)

-- delete_resolved --
-- The next failure of the same source is then a new event.
DELETE FROM alerts
WHERE starts_with(event, %(prefix)s) AND event <> ALL (%(ongoing)s::text[]) AND sent_at IS NOT NULL

-- select_stale_sources --
-- A source with loads on at least three days is stale after 1.5 times its longest recent gap, so
-- that a weekly feed or a weekend raises no alert.
WITH load_days AS (
    SELECT
        source, max(opened_at) AS loaded_at,
        row_number() OVER (PARTITION BY source ORDER BY max(opened_at) DESC) AS rank,
        max(opened_at) - lag(max(opened_at)) OVER (PARTITION BY source ORDER BY max(opened_at))
            AS gap
    FROM loads WHERE new + updated > 0 GROUP BY source, opened_at::date
)
SELECT source, max(loaded_at) AS loaded_at
FROM load_days WHERE rank <= 10
GROUP BY source
HAVING count(*) >= 3 AND now() - max(loaded_at) > greatest(1.5 * max(gap), %(min_age)s)

-- select_reject_rate_spikes --
-- At least 10 rejects, at a rate of at least 0.05 and over twice that of the previous 10 loads.
SELECT l.id, l.source, l.name, l.read, l.rejected, baseline.rate AS baseline_rate
FROM loads l, LATERAL (
    SELECT coalesce(sum(rejected)::float8 / nullif(sum(read), 0), 0) AS rate
    FROM (
        SELECT read, rejected FROM loads
        WHERE source = l.source AND id < l.id AND undone_at IS NULL ORDER BY id DESC LIMIT 10
    ) AS previous_loads
) AS baseline
WHERE l.opened_at > now() - interval '7 days' AND l.undone_at IS NULL
  AND l.rejected >= greatest(10, 0.05 * l.read) AND l.rejected > 2 * baseline.rate * l.read
