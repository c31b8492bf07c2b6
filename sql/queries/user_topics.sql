-- list_definitions --
SELECT topic, phrases, next_review_id FROM user_topics ORDER BY topic

-- replace_definitions --
-- Removes the topics in `stale_topics` with their matches, and inserts `definitions`.
DELETE FROM review_topics WHERE is_user_defined AND topic = ANY (%(stale_topics)s::text[]);
DELETE FROM topic_corrections WHERE topic = ANY (%(removed_topics)s::text[]);
DELETE FROM user_topics WHERE topic = ANY (%(stale_topics)s::text[]);
INSERT INTO user_topics (topic, phrases)
SELECT key, ARRAY(SELECT jsonb_array_elements_text(value)) FROM jsonb_each(%(definitions)s::jsonb)

-- select_stored_reviews --
SELECT r.id, r.title, v.text
FROM (SELECT * FROM reviews WHERE id >= %(first_id)s ORDER BY id LIMIT %(limit)s) AS r
JOIN review_versions v ON v.id = r.version_id
ORDER BY r.id

-- set_progress --
UPDATE user_topics SET next_review_id = %(next_review_id)s WHERE next_review_id IS NOT NULL

-- insert_matches --
-- The direction is that of a model topic in the same passage, else the review's sentiment, else,
-- in an unsupported language, its label. A pending review is searched when it is scored.
INSERT INTO review_topics (review_id, topic, sentiment, probability, passage, is_user_defined)
SELECT m.review_id, m.topic, direction, 1, m.passage, true
FROM unnest(%(review_ids)s::bigint[], %(topics)s::text[], %(passages)s::text[], %(matches)s::text[])
    AS m (review_id, topic, passage, match)
CROSS JOIN LATERAL (
    SELECT coalesce(
        (
            SELECT sentiment FROM review_topics t
            WHERE t.review_id = m.review_id AND NOT t.is_user_defined
              AND strpos(t.passage, m.match) > 0
            ORDER BY t.topic = m.topic DESC, t.probability DESC LIMIT 1
        ),
        (SELECT sentiment FROM scores WHERE review_id = m.review_id),
        (
            SELECT CASE r.label WHEN true THEN 'positive' WHEN false THEN 'negative' END
            FROM unscored u JOIN reviews r ON r.id = u.review_id WHERE u.review_id = m.review_id
        )
    ) OFFSET 0
) AS d (direction)
WHERE direction IS NOT NULL
ON CONFLICT DO NOTHING
