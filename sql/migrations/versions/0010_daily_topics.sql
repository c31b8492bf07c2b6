-- A stored correction belongs to a title that had been loaded when it was made.
UPDATE corrections c
SET text_hash = get_content_hash(c.text_hash, coalesce((
    SELECT v.title FROM review_versions v JOIN loads l ON l.id = v.load_id
    WHERE v.key = r.key AND v.text_hash = c.text_hash AND v.title IS NOT NULL
      AND l.opened_at <= c.corrected_at
    ORDER BY v.title IS NOT DISTINCT FROM r.title DESC, v.id DESC LIMIT 1
), r.title))
FROM reviews r
WHERE r.id = c.review_id AND c.text_hash <> get_content_hash(c.text_hash, '?');

-- Columns are only appended, so that users' views on this one keep working.
CREATE OR REPLACE VIEW review_scores AS
SELECT
    r.id AS review_id, r.source, r.external_id, r.product, r.reviewed_at, r.day, r.rating,
    r.title, v.text,
    CASE CASE WHEN c.review_id IS NULL THEN r.label ELSE c.label END
        WHEN true THEN 'positive' WHEN false THEN 'negative'
    END AS label,
    CASE
        WHEN s.review_id IS NOT NULL THEN 'scored'
        WHEN NOT r.has_text THEN 'no_text'
        ELSE coalesce(u.status, 'pending')
    END AS status,
    s.sentiment, s.probability, s.uncertain, s.model_version, s.run_id, s.scored_at,
    s.words, r.rating_share,
    s.tone, s.predicted_stars, coalesce(s.language, u.language, r.language) AS language,
    r.country, r.app_version, r.metadata, r.date_is_approximate,
    coalesce(c.tone, r.tone_label) AS tone_label
FROM reviews r
LEFT JOIN review_versions v ON v.id = r.version_id
LEFT JOIN corrections c
    ON c.review_id = r.id AND c.text_hash = get_content_hash(r.text_hash, r.title)
LEFT JOIN scores s ON s.review_id = r.id
LEFT JOIN unscored u ON u.review_id = r.id;
COMMENT ON COLUMN review_scores.day IS
    'In the reporting time zone. The day of loading if the source has no dates; null if unreadable';
COMMENT ON COLUMN review_scores.language IS 'ISO 639-1 code: detected, else as the source states it';
COMMENT ON COLUMN review_scores.metadata IS 'The source''s columns that have no other role';
COMMENT ON COLUMN review_scores.date_is_approximate IS 'From a relative date, or a month with no day';
COMMENT ON COLUMN review_scores.tone_label IS 'A correction, else the label that was loaded';

ALTER TABLE daily_totals
    ADD tone_positive integer NOT NULL DEFAULT 0, ADD tone_negative integer NOT NULL DEFAULT 0,
    ADD tone_neutral integer NOT NULL DEFAULT 0, ADD tone_mixed integer NOT NULL DEFAULT 0;
ALTER TABLE daily_changes
    ADD tone_positive integer NOT NULL DEFAULT 0, ADD tone_negative integer NOT NULL DEFAULT 0,
    ADD tone_neutral integer NOT NULL DEFAULT 0, ADD tone_mixed integer NOT NULL DEFAULT 0;
CREATE INDEX ON daily_totals (nullif(product, ''), day);

CREATE TABLE daily_topic_totals (
    day date NOT NULL,
    source text NOT NULL,
    product text NOT NULL,      -- '' for none, to fit the primary key
    topic text NOT NULL,
    positive integer NOT NULL,
    negative integer NOT NULL,
    PRIMARY KEY (day, source, product, topic)
) WITH (fillfactor = 80);
CREATE INDEX ON daily_topic_totals (nullif(product, ''), day);

-- What has yet to be added to the totals, as in `daily_changes`.
CREATE TABLE daily_topic_changes (LIKE daily_topic_totals)
WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);

-- Both functions add `given` and all queued changes to the totals or, if another transaction is
-- doing so, queue `given`. Sorting puts the new rows of one day and product on the same page.
CREATE OR REPLACE FUNCTION fold_daily_changes(given daily_changes[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = nightscore SET enable_seqscan = on AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(1853057139, 0) THEN
        INSERT INTO daily_changes SELECT * FROM unnest(given);
        RETURN;
    END IF;
    WITH queued AS (DELETE FROM daily_changes RETURNING *)
    INSERT INTO daily_totals AS t
    SELECT
        day, source, product, sum(reviews), sum(no_text), sum(rated), sum(rating_sum), sum(scored),
        sum(positive), sum(uncertain), sum(probability_sum),
        sum(tone_positive), sum(tone_negative), sum(tone_neutral), sum(tone_mixed)
    FROM (TABLE queued UNION ALL SELECT * FROM unnest(given)) AS changes
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
    ON CONFLICT (day, source, product) DO UPDATE SET
        reviews = t.reviews + excluded.reviews,
        no_text = t.no_text + excluded.no_text,
        rated = t.rated + excluded.rated,
        rating_sum = t.rating_sum + excluded.rating_sum,
        scored = t.scored + excluded.scored,
        positive = t.positive + excluded.positive,
        uncertain = t.uncertain + excluded.uncertain,
        probability_sum = t.probability_sum + excluded.probability_sum,
        tone_positive = t.tone_positive + excluded.tone_positive,
        tone_negative = t.tone_negative + excluded.tone_negative,
        tone_neutral = t.tone_neutral + excluded.tone_neutral,
        tone_mixed = t.tone_mixed + excluded.tone_mixed;
END $$;

CREATE FUNCTION fold_topic_changes(given daily_topic_changes[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = nightscore SET enable_seqscan = on AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(1853057139, 0) THEN
        INSERT INTO daily_topic_changes SELECT * FROM unnest(given);
        RETURN;
    END IF;
    WITH queued AS (DELETE FROM daily_topic_changes RETURNING *)
    INSERT INTO daily_topic_totals AS t
    SELECT day, source, product, topic, sum(positive), sum(negative)
    FROM (TABLE queued UNION ALL SELECT * FROM unnest(given)) AS changes
    GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
    ON CONFLICT (day, source, product, topic) DO UPDATE
    SET positive = t.positive + excluded.positive, negative = t.negative + excluded.negative;
END $$;

-- The three counting functions read the rows of a statement as `changed`, join them with the
-- current rows of the other tables, and add or subtract the result. So statements may come in any
-- order, but one statement must not write to two counted tables. EXECUTE plans each statement for
-- its own row count. A transaction that adjusts the totals itself sets `nightscore.skip_counting`.
CREATE OR REPLACE FUNCTION count_reviews() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    IF current_setting('nightscore.skip_counting', true) = 'on' THEN RETURN NULL; END IF;
    INSERT INTO daily_changes (day, source, product, reviews, no_text, rated, rating_sum)
    SELECT
        day, source, coalesce(product, ''), sign * count(*),
        sign * count(*) FILTER (WHERE NOT has_text),
        sign * count(rating), sign * coalesce(sum(rating::numeric), 0)
    FROM changed WHERE day IS NOT NULL GROUP BY 1, 2, 3;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION count_scores() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore SET jit = off AS $$
DECLARE
    is_current text := 'c.review_id = r.id AND c.text_hash = get_content_hash(r.text_hash, r.title)';
    -- One row for each score to count: `weight` times, with `c` as its correction.
    weighted_rows text := CASE TG_TABLE_NAME
        WHEN 'reviews' THEN
            'changed r JOIN scores s ON s.review_id = r.id
            LEFT JOIN corrections c ON %1$s, (VALUES ($1)) AS w (weight)'
        WHEN 'scores' THEN
            'changed s JOIN reviews r ON r.id = s.review_id
            LEFT JOIN corrections c ON %1$s, (VALUES ($1)) AS w (weight)'
        ELSE
            '(SELECT review_id, text_hash, label, tone, $1 AS weight FROM changed
              UNION ALL SELECT review_id, text_hash, NULL, NULL, -$1 FROM changed) AS c
            JOIN reviews r ON %1$s JOIN scores s ON s.review_id = r.id'
    END;
BEGIN
    IF current_setting('nightscore.skip_counting', true) = 'on' THEN RETURN NULL; END IF;
    PERFORM pg_advisory_xact_lock_shared(1853057139, -1);
    -- Arrays are limited to 1 GB, so a large statement is folded in chunks.
    EXECUTE format($query$
        SELECT fold_daily_changes(array_agg(change))
        FROM (
            SELECT row_number() OVER () / 100000, (
                r.day, r.source, coalesce(r.product, ''), 0, 0, 0, 0, sum(weight),
                sum(weight * coalesce(c.label, s.sentiment = 'positive')::integer),
                sum(weight * s.uncertain::integer), sum(weight * s.probability::numeric),
                sum(CASE coalesce(c.tone, s.tone) WHEN 'positive' THEN weight ELSE 0 END),
                sum(CASE coalesce(c.tone, s.tone) WHEN 'negative' THEN weight ELSE 0 END),
                sum(CASE coalesce(c.tone, s.tone) WHEN 'neutral' THEN weight ELSE 0 END),
                sum(CASE coalesce(c.tone, s.tone) WHEN 'mixed' THEN weight ELSE 0 END)
            )::daily_changes
            FROM %s WHERE r.day IS NOT NULL
            GROUP BY r.day, r.source, coalesce(r.product, '')
        ) AS changes (chunk_index, change)
        GROUP BY chunk_index
    $query$, format(weighted_rows, is_current)) USING TG_ARGV[0]::integer;
    RETURN NULL;
END $$;

CREATE FUNCTION count_topics() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore SET jit = off AS $$
DECLARE
    is_current text := 'c.review_id = r.id AND c.text_hash = get_content_hash(r.text_hash, r.title)';
    -- One row for each topic and direction to count `weight` times.
    weighted_rows text := CASE TG_TABLE_NAME
        WHEN 'reviews' THEN
            'SELECT r.day, r.source, r.product, topic, sentiment, 1
            FROM changed r JOIN review_topics t ON t.review_id = r.id
            WHERE NOT EXISTS (
                SELECT FROM topic_corrections c
                WHERE %1$s AND (c.topic, c.sentiment) = (t.topic, t.sentiment)
            )
            UNION ALL
            SELECT r.day, r.source, r.product, topic, sentiment, 1
            FROM changed r JOIN topic_corrections c ON %1$s AND c.is_present'
        WHEN 'review_topics' THEN
            'SELECT r.day, r.source, r.product, topic, sentiment, 1
            FROM changed t JOIN reviews r ON r.id = t.review_id
            WHERE NOT EXISTS (
                SELECT FROM topic_corrections c
                WHERE %1$s AND (c.topic, c.sentiment) = (t.topic, t.sentiment)
            )'
        ELSE
            'SELECT
                r.day, r.source, r.product, topic, sentiment,
                c.is_present::integer - (t.review_id IS NOT NULL)::integer
            FROM changed c LEFT JOIN review_topics t USING (review_id, topic, sentiment)
            JOIN reviews r ON %1$s'
    END;
BEGIN
    IF current_setting('nightscore.skip_counting', true) = 'on' THEN RETURN NULL; END IF;
    PERFORM pg_advisory_xact_lock_shared(1853057139, -1);
    EXECUTE format($query$
        SELECT fold_topic_changes(array_agg(change))
        FROM (
            SELECT row_number() OVER () / 100000, (
                day, source, coalesce(product, ''), topic,
                $1 * sum(CASE sentiment WHEN 'positive' THEN weight ELSE 0 END),
                $1 * sum(CASE sentiment WHEN 'negative' THEN weight ELSE 0 END)
            )::daily_topic_changes
            FROM (%s) AS weighted (day, source, product, topic, sentiment, weight)
            WHERE day IS NOT NULL
            GROUP BY day, source, coalesce(product, ''), topic
        ) AS changes (chunk_index, change)
        GROUP BY chunk_index
    $query$, format(weighted_rows, is_current)) USING TG_ARGV[0]::integer;
    RETURN NULL;
END $$;

DO $$
DECLARE
    table_name text;
    function_name text;
    event text;
    side text;
    sign integer;
BEGIN
    FOR table_name, function_name IN VALUES
        ('reviews', 'count_scores'), ('corrections', 'count_scores'), ('reviews', 'count_topics'),
        ('review_topics', 'count_topics'), ('topic_corrections', 'count_topics')
    LOOP
        FOR event, side, sign IN VALUES
            ('insert', 'new', 1), ('delete', 'old', -1), ('update', 'new', 1), ('update', 'old', -1)
        LOOP
            -- A new review has no score or topic.
            CONTINUE WHEN table_name = 'reviews' AND event = 'insert';
            EXECUTE format(
                'CREATE TRIGGER %2$s_%3$s_%4$s AFTER %3$s ON %1$s '
                'REFERENCING %4$s TABLE AS changed EXECUTE FUNCTION %2$s(%5$L)',
                table_name, function_name, event, side, sign
            );
        END LOOP;
    END LOOP;
END $$;

-- A correction and a score that were written concurrently would not see each other. The counting
-- functions share this lock, so a correction waits for a batch's writes, but not for its model.
CREATE FUNCTION lock_counting() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1853057139, -1);
    RETURN NULL;
END $$;
CREATE TRIGGER lock_counting BEFORE INSERT OR UPDATE OR DELETE ON corrections
EXECUTE FUNCTION lock_counting();
CREATE TRIGGER lock_counting BEFORE INSERT OR UPDATE OR DELETE ON topic_corrections
EXECUTE FUNCTION lock_counting();

-- Triggers fire in the order of their names, so this runs after the counting functions. A foreign
-- key would delete the corrections before they are subtracted.
ALTER TABLE corrections DROP CONSTRAINT corrections_review_id_fkey;
ALTER TABLE topic_corrections DROP CONSTRAINT topic_corrections_review_id_fkey;
CREATE FUNCTION delete_corrections() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore AS $$
BEGIN
    EXECUTE 'DELETE FROM corrections WHERE review_id IN (SELECT id FROM changed)';
    EXECUTE 'DELETE FROM topic_corrections WHERE review_id IN (SELECT id FROM changed)';
    RETURN NULL;
END $$;
CREATE TRIGGER delete_corrections AFTER DELETE ON reviews REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION delete_corrections();

-- A review in an unsupported language has no score, but may have user-defined topics.
CREATE FUNCTION delete_topics() RETURNS trigger
LANGUAGE plpgsql SET search_path = nightscore AS $$
BEGIN
    -- An array is read in one pass over the index. IN would probe it for each review.
    EXECUTE 'DELETE FROM review_topics WHERE review_id = ANY (ARRAY(
        SELECT review_id FROM changed d
        WHERE NOT EXISTS (SELECT FROM scores s WHERE s.review_id = d.review_id)
    ))';
    RETURN NULL;
END $$;
CREATE TRIGGER delete_topics AFTER DELETE ON scores REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION delete_topics();
CREATE TRIGGER delete_topics AFTER DELETE ON unscored REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION delete_topics();

-- Counts the corrections that were stored before the totals counted any.
INSERT INTO daily_changes (day, source, product, positive, tone_positive, tone_negative)
SELECT
    r.day, r.source, coalesce(r.product, ''),
    sum(c.label::integer - (s.sentiment = 'positive')::integer),
    count(*) FILTER (WHERE c.label), count(*) FILTER (WHERE NOT c.label)
FROM current_corrections c JOIN reviews r ON r.id = c.review_id JOIN scores s USING (review_id)
WHERE r.day IS NOT NULL
GROUP BY 1, 2, 3;

CREATE OR REPLACE VIEW daily_sentiment AS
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
    sum(reviews - scored)::float8 / sum(reviews)::float8 AS share_not_scored,
    sum(tone_positive) AS tone_positive,
    sum(tone_negative) AS tone_negative,
    sum(tone_neutral) AS tone_neutral,
    sum(tone_mixed) AS tone_mixed
FROM (TABLE daily_totals UNION ALL TABLE daily_changes) AS parts
GROUP BY 1, 2, 3
HAVING sum(reviews) > 0;
COMMENT ON COLUMN daily_sentiment.positive IS 'A correction counts in place of the model''s output';
COMMENT ON COLUMN daily_sentiment.tone_positive IS
    'The four tone counts add up to the scored reviews that have a tone';

CREATE VIEW daily_topics AS
SELECT
    day, source, nullif(product, '') AS product, topic,
    sum(positive + negative) AS mentions, sum(positive) AS positive, sum(negative) AS negative
FROM (TABLE daily_topic_totals UNION ALL TABLE daily_topic_changes) AS parts
GROUP BY 1, 2, 3, 4
HAVING sum(positive + negative) > 0;
COMMENT ON VIEW daily_topics IS 'One row per day, source, product and topic, corrections included.';
COMMENT ON COLUMN daily_topics.mentions IS 'positive + negative';
COMMENT ON COLUMN daily_topics.positive IS 'Reviews that praise the topic';
COMMENT ON COLUMN daily_topics.negative IS 'Reviews that complain about the topic';

-- The definitions in topics.yml, stored so that a worker needs only the database URL.
CREATE TABLE user_topics (
    topic text PRIMARY KEY,
    phrases text[] NOT NULL,
    -- The stored reviews from this id up have yet to be searched. Null when none is left.
    next_review_id bigint DEFAULT 0
);
ALTER TABLE review_topics ADD is_user_defined boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN review_topics.is_user_defined IS 'Found by a phrase of topics.yml, not by the model';
CREATE INDEX ON review_topics (topic) WHERE is_user_defined;
