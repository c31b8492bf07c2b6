-- Fields that a source may give beside the text.
ALTER TABLE review_versions
    ADD country text,
    ADD app_version text,
    ADD language text,          -- as the source states it
    ADD metadata jsonb,
    ADD date_is_approximate boolean,
    ADD tone_label text CHECK (tone_label IN ('negative', 'neutral', 'mixed', 'positive'));
ALTER TABLE reviews
    ADD country text,
    ADD app_version text,
    ADD language text,
    ADD metadata jsonb,
    ADD date_is_approximate boolean NOT NULL DEFAULT false,
    ADD tone_label text,
    ALTER day DROP NOT NULL;    -- null for an unreadable date in a file that has dates

-- Model outputs. They are null in a score that format 1 of the model wrote.
ALTER TABLE scores
    ADD tone text CHECK (tone IN ('negative', 'neutral', 'mixed', 'positive')),
    ADD predicted_stars smallint CHECK (predicted_stars BETWEEN 1 AND 5),
    ADD language text;
ALTER TABLE unscored ADD language text;
COMMENT ON COLUMN scores.tone IS 'positive, negative, neutral or mixed';
COMMENT ON COLUMN scores.predicted_stars IS 'The rating that the text suggests, from 1 to 5';
COMMENT ON COLUMN scores.language IS 'ISO 639-1 code, detected from the text';

CREATE TABLE review_topics (
    review_id bigint NOT NULL,
    probability double precision NOT NULL CHECK (probability BETWEEN 0 AND 1),
    topic text NOT NULL,
    sentiment text NOT NULL CHECK (sentiment IN ('positive', 'negative')),
    passage text NOT NULL,
    PRIMARY KEY (review_id, topic, sentiment)
);
COMMENT ON TABLE review_topics IS 'One row per review, topic and direction.';
COMMENT ON COLUMN review_topics.sentiment IS 'positive is praise, negative is a complaint';
COMMENT ON COLUMN review_topics.passage IS 'The evidence, cut from the title or text as written';

-- A neutral or mixed correction has a tone and no label.
ALTER TABLE corrections
    ADD tone text CHECK (tone IN ('negative', 'neutral', 'mixed', 'positive')),
    ALTER label DROP NOT NULL;
UPDATE corrections SET tone = CASE WHEN label THEN 'positive' ELSE 'negative' END;
ALTER TABLE corrections ALTER tone SET NOT NULL;

CREATE TABLE topic_corrections (
    review_id bigint NOT NULL REFERENCES reviews ON DELETE CASCADE,
    text_hash uuid NOT NULL,
    topic text NOT NULL,
    sentiment text NOT NULL CHECK (sentiment IN ('positive', 'negative')),
    is_present boolean NOT NULL,
    corrected_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (review_id, text_hash, topic, sentiment)
);

-- What a correction is tied to: the text, or the title of a review whose text is empty.
CREATE FUNCTION get_content_hash(text_hash uuid, title text) RETURNS uuid
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN text_hash = 'e3b0c44298fc1c149afbf4c8996fb924' AND title IS NOT NULL
    THEN encode(substr(sha256(convert_to(title, 'UTF8')), 1, 16), 'hex')::uuid
    ELSE text_hash
END;

-- The corrections that apply to each review's current content. Without `coalesce`, the planner
-- expects one row, and compares every review of a query with every correction.
CREATE VIEW current_corrections AS
SELECT c.review_id, c.label, c.tone, c.corrected_at
FROM corrections c
JOIN reviews r ON r.id = c.review_id
WHERE coalesce(get_content_hash(r.text_hash, r.title) = c.text_hash, false);

-- A subquery, so that a review with no correction costs no lookup in `reviews`.
CREATE VIEW current_topic_corrections AS
SELECT c.review_id, c.topic, c.sentiment, c.is_present, c.corrected_at
FROM topic_corrections c
WHERE text_hash = (SELECT get_content_hash(r.text_hash, r.title) FROM reviews r WHERE id = review_id);

-- What totals, reports and the dashboard count: a correction, else the model's output.
CREATE VIEW counted_scores AS
SELECT
    s.review_id,
    CASE c.label WHEN true THEN 'positive' WHEN false THEN 'negative' ELSE s.sentiment END
        AS sentiment,
    coalesce(c.tone, s.tone) AS tone,
    s.language, s.predicted_stars, s.probability, s.words, s.uncertain
FROM scores s LEFT JOIN current_corrections c USING (review_id);

CREATE VIEW counted_topics AS
SELECT review_id, topic, sentiment, probability, passage FROM review_topics t
WHERE NOT EXISTS (
    SELECT FROM current_topic_corrections c
    WHERE (c.review_id, c.topic, c.sentiment) = (t.review_id, t.topic, t.sentiment)
      AND NOT c.is_present
)
UNION ALL
SELECT review_id, topic, sentiment, 1, NULL FROM current_topic_corrections c
WHERE is_present AND NOT EXISTS (
    SELECT FROM review_topics t
    WHERE (t.review_id, t.topic, t.sentiment) = (c.review_id, c.topic, c.sentiment)
);
