ALTER TABLE model_deployments
    DROP CONSTRAINT model_deployments_reason_check,
    ADD CHECK (reason IN ('first', 'gate', 'promote', 'rollback', 'upgrade'));
COMMENT ON COLUMN model_deployments.reason IS 'first, gate, promote, rollback or upgrade';

-- The day of a review that waits for a newer score, so that the newest are rescored first.
ALTER TABLE pending ADD day date;
CREATE INDEX ON pending (day DESC NULLS LAST, review_id DESC) WHERE rescore;

-- The version number and the reviews of the model that is in training.
CREATE TABLE model_reservations (
    model_version integer PRIMARY KEY,
    parent_version integer,
    run_id bigint NOT NULL,
    trained_on int8multirange NOT NULL
);

-- The ids of the reviews that each model has learned from, or is learning from now.
CREATE VIEW model_training_rows AS
SELECT model_version, parent_version, trained_on
FROM model_versions JOIN model_files USING (model_version)
UNION ALL
SELECT model_version, parent_version, trained_on
FROM model_reservations JOIN runs USING (run_id) WHERE status = 'running';

-- `annotation` is null unless the review has a label that `label` cannot express.
ALTER TABLE attempted_labels ADD annotation text, ALTER label DROP NOT NULL;

CREATE OR REPLACE VIEW examples AS
SELECT
    *,
    nullif(concat(CASE WHEN tone IN ('neutral', 'mixed') THEN tone END, topic_corrections), '')
        AS annotation
FROM (
    SELECT
        r.id, r.version_id, r.text_hash, r.split_hash, side(r.split_hash) AS side,
        r.source, r.product, r.title, r.size,
        CASE WHEN c.review_id IS NOT NULL THEN c.label WHEN l.id IS NULL THEN r.label END AS label,
        CASE WHEN c.review_id IS NULL THEN r.rating_share END AS rating_share,
        coalesce(c.tone, CASE WHEN l.id IS NULL THEN r.tone_label END) AS tone,
        c.review_id IS NOT NULL AS is_corrected,
        t.topic_corrections
    FROM reviews r
    LEFT JOIN current_corrections c ON c.review_id = r.id
    LEFT JOIN loads l ON l.id = r.label_load_id AND l.label_verdict = 'set_aside'
    LEFT JOIN (
        SELECT
            review_id,
            json_agg(json_build_array(topic, sentiment, is_present) ORDER BY topic, sentiment)::text
                AS topic_corrections
        FROM current_topic_corrections GROUP BY review_id
    ) t ON t.review_id = r.id
    WHERE r.has_text
) labelled;
