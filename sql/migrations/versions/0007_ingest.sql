-- Key format 1 ignores the title and the rating of a review that has no id.
ALTER TABLE loads ADD key_format smallint NOT NULL DEFAULT 1;
ALTER TABLE loads ALTER key_format SET DEFAULT 2;
-- Replaces `digest` in the keys of a file that was appended to, so that its reviews keep theirs.
ALTER TABLE loads ADD key_digest text;

ALTER TABLE review_versions
    -- Covers the fields that `fingerprint` does not, except `metadata`. 0 if all are null.
    ADD attribute_hash bigint NOT NULL DEFAULT 0,
    ADD date_is_unreadable boolean,
    -- The ISO day that an export gives a review without a date, in place of the day of the load.
    ADD default_day text,
    -- True for an edit back to an earlier text. False for a text that must not become current,
    -- such as a truncated copy. If null, times and load order decide.
    ADD sets_text boolean;

-- ANALYZE reads 300 pages for each unit of a table's highest target, and this table is the largest.
-- It is searched only by id and key, whose estimates need no large sample.
DO $$
BEGIN
    EXECUTE (
        SELECT 'ALTER TABLE review_versions '
            || string_agg('ALTER ' || quote_ident(attname) || ' SET STATISTICS 10', ', ')
        FROM pg_attribute WHERE attrelid = 'review_versions'::regclass AND attnum > 0
    );
END $$;

ALTER TABLE rejected_rows
    ADD country text,
    ADD app_version text,
    ADD language text,
    ADD metadata jsonb,
    ADD tone_label text;

-- The format 1 key under which the review with the format 2 key `alias` is stored or erased.
CREATE TABLE key_aliases (alias uuid PRIMARY KEY, key uuid NOT NULL);
CREATE INDEX ON key_aliases (key);

-- For undo, the history of each version whose metadata was updated in place. The version's
-- metadata is the merge of its patches in the order of their ids. A superseded patch is kept,
-- because the later loads can be undone at any time.
CREATE TABLE metadata_patches (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    review_id bigint NOT NULL,
    version_id bigint NOT NULL,
    load_id bigint,             -- null for the metadata that the version was created with
    metadata jsonb
);
CREATE INDEX ON metadata_patches (review_id, version_id);
CREATE INDEX ON metadata_patches (load_id);
ALTER TABLE metadata_patches ALTER metadata SET STATISTICS 0;

CREATE AGGREGATE merge_objects(jsonb) (sfunc = jsonb_concat, stype = jsonb);

-- The time that orders a version. A time after its load is an error, and orders nothing.
CREATE FUNCTION ordering_time(written timestamptz, loaded_at timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN written <= loaded_at THEN written END;

-- A shortened text ends in an ellipsis and perhaps a link's caption, or stops within a sentence.
-- The latter is an edit if the copy has a later update time.
CREATE FUNCTION is_truncated_copy(copy text, original text, is_updated_later boolean DEFAULT false)
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    stem text;
BEGIN
    IF left(copy, 10) <> left(original, 10) THEN
        RETURN false;
    END IF;
    stem := regexp_replace(rtrim(copy, E' \r\n'), '\s*[\[(]?(\.{3}|\u2026)[^.\u2026]{0,30}$', '');
    RETURN starts_with(original, stem) AND length(rtrim(original, E' \r\n')) > length(stem) AND (
        stem <> rtrim(copy, E' \r\n')
        OR NOT is_updated_later AND length(stem) >= 80 AND right(stem, 1) !~ '[.!?\u3002\uff01\uff1f]'
    );
END $$;

-- Returns the first of `id_count` consecutive version ids. The lock makes the two calls atomic.
CREATE FUNCTION reserve_version_ids(id_count bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path = nightscore AS $$
DECLARE
    first_id bigint;
BEGIN
    PERFORM pg_advisory_lock(1853057140, 1);
    first_id := nextval('review_versions_id_seq');
    PERFORM setval('review_versions_id_seq', first_id + id_count - 1);
    PERFORM pg_advisory_unlock(1853057140, 1);
    RETURN first_id;
END $$;

-- Loads commit in any order. Each holds an advisory lock whose key is 28275 << 48 plus a lower
-- bound of its version ids. Every version up to the result is committed or rolled back.
CREATE FUNCTION settled_version_id() RETURNS bigint
LANGUAGE plpgsql SET search_path = nightscore AS $$
DECLARE
    -- Read first: a load that holds a lower id then either still has its lock or has ended.
    highest_id bigint := (SELECT coalesce(max(id), 0) FROM review_versions);
BEGIN
    RETURN least(highest_id, (
        SELECT min(((classid::bigint & 65535) << 32) + objid::bigint) - 1 FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = 28275
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ));
END $$;
