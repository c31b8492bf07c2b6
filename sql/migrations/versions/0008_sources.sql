-- Paths and queries keep their own columns. Every other kind is described by `config`.
ALTER TABLE saved_sources
    DROP CONSTRAINT saved_sources_check,
    ADD kind text,
    ADD config jsonb NOT NULL DEFAULT '{}',
    ADD state jsonb NOT NULL DEFAULT '{}';
UPDATE saved_sources SET kind = CASE WHEN query IS NULL THEN 'paths' ELSE 'query' END;
ALTER TABLE saved_sources
    ALTER kind SET NOT NULL,
    ADD CHECK ((kind = 'paths') = (paths IS NOT NULL) AND (kind = 'query') = (query IS NOT NULL));

-- The contents that an inbox file had when it was read, to recognize a prefix of a later content.
CREATE TABLE inbox_contents (
    path text NOT NULL,
    digest text NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (path, digest)
);
INSERT INTO inbox_contents
SELECT path, digests[1], size FROM inbox_files WHERE cardinality(digests) = 1;
