-- list_candidates --
-- Interleaves the most confidently disputed labels with the probabilities nearest to 0.5.
-- The select list defines the columns of the label sheet.
WITH candidates AS (
    SELECT DISTINCT ON (r.split_hash)
        r.id, get_content_hash(r.text_hash, r.title) AS content_hash, s.uncertain,
        CASE WHEN s.uncertain THEN 1 ELSE -1 END * abs(s.probability - 0.5) AS rank
    FROM reviews r JOIN scores s ON s.review_id = r.id
    WHERE side(r.split_hash) <> 'holdout'
      AND (s.uncertain OR r.label <> (s.sentiment = 'positive'))
      AND NOT EXISTS (SELECT FROM current_corrections WHERE review_id = r.id)
    ORDER BY r.split_hash, r.id
), selected AS (
    SELECT *, row_number() OVER (PARTITION BY uncertain ORDER BY rank, id) AS group_rank
    FROM candidates ORDER BY group_rank, uncertain LIMIT %(limit)s
)
SELECT
    'r' || c.id || '-' || left(c.content_hash::text, 8) AS reference, NULL::text AS label,
    r.title, left(r.text, 30000) AS text,
    CASE WHEN c.uncertain THEN 'uncertain' ELSE 'disputed' END AS why,
    r.label AS current_label, r.sentiment AS model_says, r.probability, r.rating,
    r.source, r.product, r.review_id,
    r.tone AS model_tone, t.model_complaints, NULL::text AS complaints, t.model_praise,
    NULL::text AS praise
FROM selected c JOIN review_scores r ON r.review_id = c.id
CROSS JOIN LATERAL (
    SELECT
        string_agg(topic, ', ' ORDER BY topic) FILTER (WHERE sentiment = 'negative'),
        string_agg(topic, ', ' ORDER BY topic) FILTER (WHERE sentiment = 'positive')
    FROM review_topics WHERE review_id = c.id
) AS t (model_complaints, model_praise)
ORDER BY c.group_rank, c.uncertain

-- match_references --
-- Returns the index and content hash of each reference whose review is stored and unedited.
SELECT g.number - 1, content_hash::text
FROM unnest(%(review_ids)s::bigint[], %(hash_prefixes)s::text[]) WITH ORDINALITY
    AS g (id, hash_prefix, number)
JOIN reviews r USING (id)
CROSS JOIN get_content_hash(r.text_hash, r.title) AS content_hash
WHERE starts_with(content_hash::text, g.hash_prefix)

-- save_tones --
-- Returns the reviews whose correction changed.
INSERT INTO corrections AS c (review_id, text_hash, tone, label)
SELECT *, CASE tone WHEN 'positive' THEN true WHEN 'negative' THEN false END
FROM unnest(%(review_ids)s::bigint[], %(content_hashes)s::uuid[], %(tones)s::text[])
    AS g (review_id, content_hash, tone)
ON CONFLICT (review_id, text_hash) DO UPDATE
SET tone = excluded.tone, label = excluded.label, corrected_at = now()
WHERE c.tone <> excluded.tone
RETURNING review_id

-- save_topics --
-- Each element of `lists` has every topic of one review and direction. Any other topic that the
-- model or an earlier correction gave it is saved as absent. Returns the reviews that changed.
INSERT INTO topic_corrections AS c (review_id, text_hash, topic, sentiment, is_present)
SELECT g.review_id, g.content_hash, t.topic, g.sentiment, t.topic = ANY (g.topics)
FROM jsonb_to_recordset(%(lists)s::jsonb)
    AS g (review_id bigint, content_hash uuid, sentiment text, topics text[])
CROSS JOIN LATERAL (
    SELECT unnest(g.topics)
    UNION SELECT topic FROM review_topics WHERE (review_id, sentiment) = (g.review_id, g.sentiment)
    UNION SELECT topic FROM topic_corrections
    WHERE (review_id, text_hash, sentiment) = (g.review_id, g.content_hash, g.sentiment)
) AS t (topic)
ON CONFLICT (review_id, text_hash, topic, sentiment) DO UPDATE
SET is_present = excluded.is_present, corrected_at = now()
WHERE c.is_present <> excluded.is_present
RETURNING review_id

-- delete_corrections --
DELETE FROM corrections WHERE review_id = %(review_id)s;
DELETE FROM topic_corrections WHERE review_id = %(review_id)s
