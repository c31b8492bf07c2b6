-- count_pending --
SELECT count(*) FROM pending
WHERE NOT rescore OR %(rescore_since)s::date IS NULL OR day >= %(rescore_since)s

-- claim_batch --
-- The rows leave the queue only if this transaction commits, together with their scores.
-- Reviews that wait for a newer score are claimed only when no new one is, and newest first.
-- No version is read twice, so memoizing would only copy every text.
SET LOCAL enable_memoize = off;
WITH new_rows AS MATERIALIZED (
    SELECT ctid, rescore, review_id, size, day FROM pending WHERE NOT rescore
    ORDER BY rescore, review_id LIMIT %(max_rows)s FOR UPDATE SKIP LOCKED
), old_rows AS MATERIALIZED (
    SELECT ctid, rescore, review_id, size, day FROM pending
    WHERE rescore AND NOT EXISTS (SELECT FROM new_rows)
      AND (%(rescore_since)s::date IS NULL OR day >= %(rescore_since)s)
    ORDER BY day DESC NULLS LAST, review_id DESC LIMIT %(max_rows)s FOR UPDATE SKIP LOCKED
), sized AS MATERIALIZED (
    SELECT ctid, sum(size) OVER queue - size AS bytes_before
    FROM (TABLE new_rows UNION ALL TABLE old_rows) locked
    WINDOW queue AS (
        ORDER BY day DESC NULLS LAST, CASE WHEN rescore THEN -review_id ELSE review_id END
    )
), claimed AS (
    DELETE FROM pending
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM sized WHERE bytes_before < %(max_bytes)s))
    RETURNING review_id, rescore
)
SELECT r.id, c.rescore, r.title, v.text, r.product
FROM claimed c
JOIN reviews r ON r.id = c.review_id
JOIN review_versions v ON v.id = r.version_id

-- delete_results --
DELETE FROM scores WHERE review_id = ANY (%(review_ids)s::bigint[]);
DELETE FROM unscored WHERE review_id = ANY (%(review_ids)s::bigint[])

-- mark_failed --
-- The review keeps any score from an earlier model.
INSERT INTO unscored (review_id, status, model_version)
VALUES (%(review_id)s, 'failed', %(model_version)s)
ON CONFLICT (review_id) DO UPDATE
SET status = 'failed', model_version = excluded.model_version, attempted_at = now()

-- queue_failed --
INSERT INTO pending (review_id, size, rescore)
SELECT id, size, true FROM reviews JOIN unscored ON review_id = id WHERE status = 'failed'
ON CONFLICT DO NOTHING

-- record_batch --
INSERT INTO scored_batches (run_id, device, scored, unsupported_language, failed)
VALUES (%(run_id)s, %(device)s, %(scored)s, %(unsupported_language)s, %(failed)s)

-- get_run_outcomes --
SELECT
    coalesce(sum(scored), 0) AS scored,
    coalesce(sum(unsupported_language), 0) AS unsupported_language,
    coalesce(sum(failed), 0) AS failed,
    string_agg(DISTINCT device, ', ') AS device
FROM scored_batches WHERE run_id = %(run_id)s
