CREATE TABLE model_versions (
    model_version integer PRIMARY KEY,
    parent_version integer REFERENCES model_versions,
    origin text NOT NULL CHECK (origin IN ('starter', 'trained', 'imported')),
    architecture text NOT NULL,
    languages text[] NOT NULL,
    settings jsonb NOT NULL,
    label_counts jsonb NOT NULL DEFAULT '{}',
    learning_curve jsonb NOT NULL DEFAULT '[]',
    metrics jsonb NOT NULL DEFAULT '{}',
    verdict jsonb NOT NULL DEFAULT '{}',
    checksum text NOT NULL,
    size_bytes bigint NOT NULL,
    run_id bigint,
    created_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE model_versions IS 'Every model that was registered, live or not.';
COMMENT ON COLUMN model_versions.parent_version IS 'The model that this one was fine-tuned from';
COMMENT ON COLUMN model_versions.metrics IS 'Measured on the holdout when the model was trained';
COMMENT ON COLUMN model_versions.verdict IS 'What the gate decided, and why';
COMMENT ON COLUMN model_versions.checksum IS 'SHA-256 of the model file';

CREATE TABLE model_files (
    model_version integer PRIMARY KEY REFERENCES model_versions,
    content bytea,              -- null once pruned
    trained_on int8multirange NOT NULL
);
ALTER TABLE model_files ALTER content SET STORAGE EXTERNAL;

CREATE TABLE model_deployments (
    deployment_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    model_version integer NOT NULL REFERENCES model_versions,
    reason text NOT NULL CHECK (reason IN ('first', 'gate', 'promote', 'rollback')),
    live_from timestamptz NOT NULL,
    live_until timestamptz
);
CREATE UNIQUE INDEX one_live_model ON model_deployments ((true)) WHERE live_until IS NULL;
COMMENT ON TABLE model_deployments IS 'Which model was live when.';
COMMENT ON COLUMN model_deployments.live_until IS 'Null for the model that is live now';

-- Each label as the last training attempt saw it.
CREATE TABLE attempted_labels (
    review_id bigint PRIMARY KEY,
    text_hash uuid NOT NULL,
    label boolean NOT NULL,
    run_id bigint               -- counts once that run has reached a verdict; null counts at once
);

-- The scoring queue. Reviews with no score sort before those waiting for a newer one.
CREATE TABLE pending (
    review_id bigint NOT NULL,
    size integer NOT NULL,
    rescore boolean NOT NULL,
    PRIMARY KEY (rescore, review_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);

CREATE TABLE scores (
    review_id bigint PRIMARY KEY,
    probability double precision NOT NULL CHECK (probability BETWEEN 0 AND 1),
    scored_at timestamptz NOT NULL DEFAULT now(),
    run_id bigint NOT NULL,
    model_version integer NOT NULL,
    words integer NOT NULL,
    unknown_share real NOT NULL,
    uncertain boolean NOT NULL,
    sentiment text NOT NULL CHECK (sentiment IN ('positive', 'negative'))
);
COMMENT ON TABLE scores IS 'One row per scored review.';
COMMENT ON COLUMN scores.sentiment IS 'positive or negative';
COMMENT ON COLUMN scores.probability IS 'Calibrated probability that the review is positive';
COMMENT ON COLUMN scores.uncertain IS 'Too near the middle to act on, or mostly unknown words';
COMMENT ON COLUMN scores.unknown_share IS 'Share of the words that the model does not know';

-- What each committed batch did, so that a run's counts hold across retries and workers.
CREATE TABLE scored_batches (
    run_id bigint NOT NULL,
    device text,
    scored integer NOT NULL,
    unsupported_language integer NOT NULL,
    failed integer NOT NULL
);
CREATE INDEX ON scored_batches (run_id);

CREATE TABLE unscored (
    review_id bigint PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('no_text', 'unsupported_language', 'failed')),
    model_version integer NOT NULL,
    attempted_at timestamptz NOT NULL DEFAULT now()
);

-- Left joins on unique keys, which the planner drops when a query does not need them.
CREATE VIEW review_scores AS
SELECT
    r.id AS review_id, r.source, r.external_id, r.product, r.reviewed_at, r.day, r.rating,
    r.title, v.text,
    CASE coalesce(c.label, r.label) WHEN true THEN 'positive' WHEN false THEN 'negative' END
        AS label,
    CASE
        WHEN s.review_id IS NOT NULL THEN 'scored'
        WHEN NOT r.has_text THEN 'no_text'
        ELSE coalesce(u.status, 'pending')
    END AS status,
    s.sentiment, s.probability, s.uncertain, s.model_version, s.run_id, s.scored_at,
    s.words, r.rating_share
FROM reviews r
LEFT JOIN review_versions v ON v.id = r.version_id
LEFT JOIN corrections c ON c.review_id = r.id AND c.text_hash = r.text_hash
LEFT JOIN scores s ON s.review_id = r.id
LEFT JOIN unscored u ON u.review_id = r.id;
COMMENT ON VIEW review_scores IS 'One row per review, with its score if it has one.';
COMMENT ON COLUMN review_scores.day IS 'In the reporting time zone; the day of loading if undated';
COMMENT ON COLUMN review_scores.text IS 'As written';
COMMENT ON COLUMN review_scores.label IS 'A correction, else the label or stars that were loaded';
COMMENT ON COLUMN review_scores.status IS
    'scored, pending, no_text, unsupported_language or failed';
COMMENT ON COLUMN review_scores.rating_share IS 'The rating on a scale from 0 to 1';
