-- Sums are numeric, so that taking a row out cancels putting it in exactly.
CREATE TABLE daily_totals (
    day date NOT NULL,
    source text NOT NULL,
    product text NOT NULL,      -- '' for none, to fit the primary key
    reviews integer NOT NULL DEFAULT 0,
    no_text integer NOT NULL DEFAULT 0,
    rated integer NOT NULL DEFAULT 0,
    rating_sum numeric NOT NULL DEFAULT 0,
    scored integer NOT NULL DEFAULT 0,
    positive integer NOT NULL DEFAULT 0,
    uncertain integer NOT NULL DEFAULT 0,
    probability_sum numeric NOT NULL DEFAULT 0,
    PRIMARY KEY (day, source, product)
) WITH (fillfactor = 70);

-- What has yet to be added to the totals. Appending here never waits for another writer.
CREATE TABLE daily_changes (LIKE daily_totals INCLUDING DEFAULTS)
WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);

-- Adds the given changes and all waiting ones to the totals or, if someone else is doing so, leaves
-- them waiting. Scoring calls it for every batch, so readers never face a long list of changes.
CREATE FUNCTION fold_daily_changes(given daily_changes[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = nightscore SET enable_seqscan = on AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(1853057139, 0) THEN
        INSERT INTO daily_changes SELECT * FROM unnest(given);
        RETURN;
    END IF;
    WITH waiting AS (DELETE FROM daily_changes RETURNING *)
    INSERT INTO daily_totals AS t
    SELECT
        day, source, product, sum(reviews), sum(no_text), sum(rated), sum(rating_sum), sum(scored),
        sum(positive), sum(uncertain), sum(probability_sum)
    FROM (TABLE waiting UNION ALL SELECT * FROM unnest(given)) AS changes
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
    ON CONFLICT (day, source, product) DO UPDATE SET
        reviews = t.reviews + excluded.reviews,
        no_text = t.no_text + excluded.no_text,
        rated = t.rated + excluded.rated,
        rating_sum = t.rating_sum + excluded.rating_sum,
        scored = t.scored + excluded.scored,
        positive = t.positive + excluded.positive,
        uncertain = t.uncertain + excluded.uncertain,
        probability_sum = t.probability_sum + excluded.probability_sum;
END $$;

-- Both functions read the rows of a statement as `changed`, and add or subtract them.
CREATE FUNCTION count_reviews() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    INSERT INTO daily_changes (day, source, product, reviews, no_text, rated, rating_sum)
    SELECT
        day, source, coalesce(product, ''), sign * count(*),
        sign * count(*) FILTER (WHERE NOT has_text),
        sign * count(rating), sign * coalesce(sum(rating::numeric), 0)
    FROM changed GROUP BY 1, 2, 3;

    -- A review that moves to another day or product takes its score along.
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO daily_changes (day, source, product, scored, positive, uncertain, probability_sum)
        SELECT
            r.day, r.source, coalesce(r.product, ''), sign * count(*),
            sign * count(*) FILTER (WHERE s.sentiment = 'positive'),
            sign * count(*) FILTER (WHERE s.uncertain), sign * sum(s.probability::numeric)
        FROM changed r JOIN scores s ON s.review_id = r.id GROUP BY 1, 2, 3;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION count_scores() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore SET enable_hashjoin = off
SET enable_mergejoin = off AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    PERFORM fold_daily_changes(array_agg(change))
    FROM (
        SELECT (
            r.day, r.source, coalesce(r.product, ''), 0, 0, 0, 0, sign * count(*),
            sign * count(*) FILTER (WHERE s.sentiment = 'positive'),
            sign * count(*) FILTER (WHERE s.uncertain), sign * sum(s.probability::numeric)
        )::daily_changes
        FROM changed s JOIN reviews r ON r.id = s.review_id
        GROUP BY r.day, r.source, coalesce(r.product, '')
    ) AS changes (change)
    HAVING count(*) > 0;
    RETURN NULL;
END $$;

DO $$
DECLARE
    counted text;
    event text;
    side text;
    sign integer;
BEGIN
    FOREACH counted IN ARRAY ARRAY['reviews', 'scores'] LOOP
        FOR event, side, sign IN VALUES
            ('insert', 'new', 1), ('delete', 'old', -1), ('update', 'new', 1), ('update', 'old', -1)
        LOOP
            EXECUTE format(
                'CREATE TRIGGER count_%2$s_%3$s AFTER %2$s ON %1$s '
                'REFERENCING %3$s TABLE AS changed EXECUTE FUNCTION count_%1$s(%4$L)',
                counted, event, side, sign
            );
        END LOOP;
    END LOOP;
END $$;

CREATE VIEW daily_sentiment AS
SELECT
    day, source, nullif(product, '') AS product,
    sum(reviews) AS reviews,
    sum(scored) AS scored,
    sum(positive) AS positive,
    sum(scored - positive) AS negative,
    sum(uncertain) AS uncertain,
    sum(no_text) AS no_text,
    sum(rated) AS rated,
    sum(positive)::float8 / nullif(sum(scored), 0)::float8 AS share_positive,
    sum(probability_sum)::float8 / nullif(sum(scored), 0)::float8 AS mean_probability,
    sum(rating_sum)::float8 / nullif(sum(rated), 0)::float8 AS mean_rating,
    sum(reviews - scored)::float8 / sum(reviews)::float8 AS share_not_scored
FROM (TABLE daily_totals UNION ALL TABLE daily_changes) AS parts
GROUP BY 1, 2, 3
HAVING sum(reviews) > 0;
COMMENT ON VIEW daily_sentiment IS 'One row per day, source and product.';
COMMENT ON COLUMN daily_sentiment.day IS 'In the reporting time zone; the day of loading if undated';
COMMENT ON COLUMN daily_sentiment.share_positive IS 'positive / scored';
COMMENT ON COLUMN daily_sentiment.share_not_scored IS 'Reviews with no score, for any reason';
