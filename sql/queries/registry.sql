-- get_live_model --
SELECT model_version, checksum, origin
FROM model_deployments JOIN model_versions USING (model_version) WHERE live_until IS NULL

-- get_model_content --
SELECT content, checksum FROM model_files JOIN model_versions USING (model_version)
WHERE model_version = %(version)s

-- get_next_version --
SELECT coalesce(max(model_version), 0) + 1
FROM (SELECT model_version FROM model_versions UNION SELECT model_version FROM model_reservations) used

-- delete_reservations --
DELETE FROM model_reservations

-- insert_reservation --
INSERT INTO model_reservations (model_version, parent_version, run_id, trained_on)
VALUES (%(version)s, %(parent_version)s, %(run_id)s, %(trained_on)s::int8multirange)

-- insert_model --
WITH reservation AS (
    DELETE FROM model_reservations WHERE model_version = %(version)s RETURNING trained_on
), added AS (
    INSERT INTO model_versions (
        model_version, parent_version, origin, architecture, languages, settings, label_counts,
        learning_curve, checksum, size_bytes, run_id
    )
    VALUES (
        %(version)s, %(parent_version)s, %(origin)s, %(architecture)s, %(languages)s, %(settings)s,
        %(label_counts)s, %(learning_curve)s::jsonb->'epochs', %(checksum)s, %(size_bytes)s,
        %(run_id)s
    )
)
INSERT INTO model_files (model_version, content, trained_on)
VALUES (%(version)s, %(content)s, coalesce((SELECT trained_on FROM reservation), '{}'))

-- is_starter_registered --
SELECT EXISTS (SELECT FROM model_versions WHERE origin = 'starter' AND checksum = %(checksum)s)

-- get_ungated_starter --
-- The newest starter, if it has never been live and has no verdict.
SELECT model_version FROM model_versions JOIN model_files USING (model_version)
WHERE model_version = (SELECT max(model_version) FROM model_versions WHERE origin = 'starter')
  AND verdict = '{}' AND content IS NOT NULL
  AND model_version NOT IN (SELECT model_version FROM model_deployments)

-- find_model_by_checksum --
SELECT min(model_version) FROM model_versions JOIN model_files USING (model_version)
WHERE checksum = %(checksum)s AND sha256(content) = decode(checksum, 'hex')

-- record_verdict --
UPDATE model_versions SET metrics = %(metrics)s, verdict = %(verdict)s
WHERE model_version = %(version)s

-- deploy_model --
UPDATE model_deployments SET live_until = statement_timestamp() WHERE live_until IS NULL;
INSERT INTO model_deployments (model_version, reason, live_from)
VALUES (%(version)s, %(reason)s, statement_timestamp())

-- queue_rescoring --
-- Queues each review with a result from another model, or with a score that predates tones. One
-- with no result is already queued.
DELETE FROM pending WHERE rescore;
INSERT INTO pending (review_id, size, rescore, day)
SELECT r.id, r.size, true, r.day
FROM reviews r
LEFT JOIN scores s ON s.review_id = r.id
LEFT JOIN unscored u ON u.review_id = r.id
WHERE coalesce(s.model_version, u.model_version) <> %(version)s
   OR s.review_id IS NOT NULL AND s.language IS NULL AND s.tone IS NULL

-- list_deployments --
SELECT model_version, reason, live_from, live_until FROM model_deployments ORDER BY deployment_id

-- prune_models --
UPDATE model_files SET content = NULL
WHERE content IS NOT NULL AND model_version <> ALL (%(protected_versions)s::integer[])
  AND model_version NOT IN (SELECT model_version FROM model_files ORDER BY 1 DESC LIMIT %(keep_count)s)

-- list_models --
SELECT
    v.*, d.deployment_id IS NOT NULL AS live, f.content IS NULL AS pruned
FROM model_versions v
JOIN model_files f USING (model_version)
LEFT JOIN model_deployments d ON d.model_version = v.model_version AND d.live_until IS NULL
WHERE %(version)s IS NULL OR v.model_version = %(version)s
ORDER BY v.model_version

-- get_review_texts --
SELECT review_id, text FROM review_scores WHERE review_id = ANY (%(review_ids)s::bigint[])
