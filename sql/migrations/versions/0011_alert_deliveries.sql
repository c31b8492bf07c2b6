-- A review's value of a field or a metadata key. With a constant name, the planner keeps one branch.
CREATE FUNCTION get_review_field(name text, r reviews, s counted_scores)
RETURNS text LANGUAGE sql STABLE AS $$
SELECT CASE name
    WHEN 'app_version' THEN r.app_version
    WHEN 'country' THEN r.country
    WHEN 'language' THEN coalesce(s.language, r.language)
    WHEN 'source' THEN r.source
    WHEN 'product' THEN r.product
    WHEN 'day' THEN to_char(r.day, 'YYYY-MM-DD')
    WHEN 'rating' THEN r.rating::text
    WHEN 'sentiment' THEN s.sentiment
    WHEN 'tone' THEN s.tone
    WHEN 'predicted_stars' THEN s.predicted_stars::text
    ELSE r.metadata ->> name
END
$$;

-- A finding names its topics, and the reviews that an alert quotes. Their text is read at
-- delivery, so that an erased review leaves no words here.
ALTER TABLE model_health ADD topics text[], ADD review_ids bigint[];
COMMENT ON COLUMN model_health.topics IS 'The topics whose complaints rose, the largest rise first';
COMMENT ON COLUMN model_health.review_ids IS 'Reviews that illustrate the finding';

-- `sent_at` is now the time when the last of the alert's URLs accepted it.
ALTER TABLE alerts
    ADD source text,
    ADD product text,
    ADD topics text[] NOT NULL DEFAULT '{}',
    ADD review_ids bigint[] NOT NULL DEFAULT '{}';
CREATE INDEX ON alerts (raised_at) WHERE sent_at IS NULL;

-- One row for each alert or digest that a URL has accepted.
CREATE TABLE alert_deliveries (
    event text NOT NULL REFERENCES alerts ON DELETE CASCADE,
    url_hash text NOT NULL,     -- a slow hash, since the URL holds a secret
    sent_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (event, url_hash)
);
