-- find_orphans --
-- Lists the stale reviews that have no version left, and returns their number.
-- With statistics, the planner probes indexes for a few reviews and hashes for a million.
CREATE TEMP TABLE orphans ON COMMIT DROP AS
SELECT review_id FROM stale_reviews u
WHERE NOT EXISTS (SELECT FROM merged_reviews WHERE id = u.review_id);
ANALYZE orphans;
SELECT count(*) FROM orphans

-- delete_orphans --
-- Where every review of a day, source and product is an orphan, its totals are deleted, which is
-- several times faster than subtracting. The totals must first include every queued change, and
-- the first lock excludes corrections.
SELECT pg_advisory_xact_lock_shared(1853057139, -1);
SELECT pg_advisory_xact_lock(1853057139, 0);
SELECT fold_daily_changes(), fold_topic_changes();
CREATE TEMP TABLE orphan_counts ON COMMIT DROP AS
SELECT day, source, coalesce(product, '') AS product, count(*) AS reviews
FROM reviews WHERE id IN (TABLE orphans) GROUP BY 1, 2, 3;
ANALYZE orphan_counts;
CREATE TEMP TABLE emptied_totals ON COMMIT DROP AS
WITH deleted AS (
    DELETE FROM daily_totals WHERE (day, source, product, reviews) IN (TABLE orphan_counts)
    RETURNING day, source, product
)
TABLE deleted;
CREATE TEMP TABLE reduced_totals ON COMMIT DROP AS
SELECT day, source, product FROM orphan_counts EXCEPT TABLE emptied_totals;
ANALYZE emptied_totals, reduced_totals;
DELETE FROM daily_topic_totals WHERE (day, source, product) IN (TABLE emptied_totals);
DELETE FROM reviews
WHERE id IN (TABLE orphans) AND (day, source, coalesce(product, '')) IN (TABLE reduced_totals);
-- That has subtracted those reviews' scores and topics too, so nothing is left to count.
SET LOCAL nightscore.skip_counting = on;
DELETE FROM reviews WHERE id IN (TABLE orphans);
DELETE FROM scores WHERE review_id IN (TABLE orphans);
DELETE FROM unscored WHERE review_id IN (TABLE orphans);
SET LOCAL nightscore.skip_counting = off;
DELETE FROM pending WHERE NOT rescore AND review_id IN (TABLE orphans);
DELETE FROM pending WHERE rescore AND review_id IN (TABLE orphans);
DELETE FROM attempted_labels WHERE review_id IN (TABLE orphans)

-- delete_orphaned_patches --
DELETE FROM metadata_patches p USING stale_reviews u
WHERE p.review_id = u.review_id AND NOT EXISTS (SELECT FROM review_versions WHERE id = p.version_id)
