-- select_summary --
SELECT
    totals.*,
    (SELECT count(*) FROM pending WHERE NOT rescore) AS pending,
    (SELECT count(*) FROM pending WHERE rescore) AS rescoring,
    (SELECT count(*) FROM unscored WHERE status = 'unsupported_language') AS unsupported_language,
    (SELECT count(*) FROM unscored WHERE status = 'failed') AS failed,
    (SELECT count(*) FROM rejected_rows WHERE mended_by IS NULL) AS rejects,
    (SELECT model_version FROM model_deployments WHERE live_until IS NULL) AS model_version,
    (SELECT count(*) FROM alerts WHERE sent_at IS NULL AND raised_at > now() - interval '7 days')
        AS unsent_alerts,
    (SELECT time_zone FROM reporting) AS time_zone,
    (SELECT max(finished_at) FROM run_log WHERE kind = 'nightly' AND error IS NULL)
        AS last_good_run_at
FROM (
    SELECT
        coalesce(sum(reviews), 0)::bigint AS reviews,
        coalesce(sum(scored), 0)::bigint AS scored,
        coalesce(sum(positive), 0)::bigint AS positive,
        coalesce(sum(scored - positive), 0)::bigint AS negative,
        coalesce(sum(uncertain), 0)::bigint AS uncertain,
        coalesce(sum(no_text), 0)::bigint AS no_text
    FROM (
        SELECT reviews, scored, positive, uncertain, no_text
        FROM (TABLE daily_totals UNION ALL TABLE daily_changes) AS dated
        UNION ALL
        -- The daily totals omit a review whose date is unreadable.
        SELECT
            1, (s.review_id IS NOT NULL)::integer, (s.sentiment = 'positive' IS TRUE)::integer,
            s.uncertain::integer, (NOT r.has_text)::integer
        FROM reviews r
        LEFT JOIN counted_scores s ON s.review_id = r.id
        WHERE r.day IS NULL
    ) AS parts
) AS totals

-- is_run_overdue --
SELECT coalesce(max(finished_at) FILTER (WHERE error IS NULL), min(started_at))
    < now() - %(hours)s * interval '1 hour'
FROM run_log WHERE kind = 'nightly'

-- select_recent_runs --
SELECT run_id, kind, status, started_at, finished_at, device, error FROM runs
ORDER BY run_id DESC LIMIT %(limit)s

-- select_last_night --
SELECT run_id, kind, status, started_at, finished_at, device, error, details FROM runs
WHERE kind = 'nightly' AND status <> 'running' ORDER BY run_id DESC LIMIT 1

-- select_scored_examples --
-- The `limit` most confident scores of each sentiment among the newest reviews.
SELECT sentiment, probability, product, left(coalesce(text, title), 300) AS text
FROM (
    SELECT *, row_number() OVER (PARTITION BY sentiment ORDER BY abs(probability - 0.5) DESC)
        AS rank
    FROM (SELECT * FROM review_scores ORDER BY review_id DESC LIMIT 200) AS newest
    WHERE run_id = %(run_id)s
) AS ranked
WHERE rank <= %(limit)s ORDER BY sentiment DESC, rank
