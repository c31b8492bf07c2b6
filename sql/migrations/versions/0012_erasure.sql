-- Hashes that recognize erased content when it arrives with another identity.
CREATE TABLE erased_hashes (
    hash uuid NOT NULL,
    author_hash uuid,           -- if not null, `hash` matches only in a row that has this author
    UNIQUE (hash, author_hash)
);

-- The hash of each name under which something was erased, so that a repeated request succeeds.
CREATE TABLE erased_names (
    hash uuid,
    source text,
    PRIMARY KEY (hash, source)
);

-- One row for each erasure whose deleted rows may still be in the server's files.
CREATE TABLE pending_rewrites (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);

-- ANALYZE copies sample values into pg_statistic, which only a superuser can rewrite.
ALTER TABLE review_versions
    ALTER text SET STATISTICS 0, ALTER title SET STATISTICS 0, ALTER metadata SET STATISTICS 0;
ALTER TABLE reviews ALTER title SET STATISTICS 0, ALTER metadata SET STATISTICS 0;
ALTER TABLE review_topics ALTER passage SET STATISTICS 0;
ALTER TABLE rejected_rows
    ALTER text SET STATISTICS 0, ALTER title SET STATISTICS 0, ALTER raw SET STATISTICS 0,
    ALTER author SET STATISTICS 0, ALTER external_id SET STATISTICS 0, ALTER metadata SET STATISTICS 0;
ALTER TABLE incoming
    ALTER text SET STATISTICS 0, ALTER title SET STATISTICS 0,
    ALTER author SET STATISTICS 0, ALTER external_id SET STATISTICS 0;

-- Grants the public tables to every login that `share` has enabled in this database.
-- Postgres lets any role create large objects and temporary tables, through PUBLIC. Those
-- privileges are revoked if the database has no other tables or users that could need them.
CREATE FUNCTION grant_readonly_privileges() RETURNS void
LANGUAGE plpgsql SET search_path = nightscore AS $$
DECLARE
    logins text;
    has_other_users boolean;
    object text;
BEGIN
    SELECT string_agg(grantee::regrole::text, ', ') FILTER (WHERE is_managed), bool_or(NOT is_managed)
    INTO logins, has_other_users
    FROM pg_namespace, aclexplode(nspacl), coalesce(
        shobj_description(grantee, 'pg_authid') = 'Read-only login made by nightscore', false
    ) AS is_managed
    WHERE nspname = 'nightscore' AND grantee <> nspowner
      AND grantee::regrole::text <> quote_ident(current_user);
    IF logins IS NULL THEN
        RETURN;
    END IF;

    FOR object IN
        SELECT relname FROM pg_class WHERE relnamespace = 'nightscore'::regnamespace AND relname IN (
            'scores', 'review_scores', 'review_topics', 'daily_sentiment', 'daily_topics', 'runs',
            'rejects', 'model_versions', 'model_deployments', 'model_health'
        )
    LOOP
        EXECUTE format('GRANT SELECT ON %I TO %s', object, logins);
    END LOOP;

    IF has_other_users OR EXISTS (
        SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND relpersistence <> 't'
          AND nspname NOT IN ('nightscore', 'pg_catalog', 'information_schema')
    ) THEN
        RETURN;
    END IF;
    FOR object IN
        SELECT format('TEMPORARY ON DATABASE %I', datname) FROM pg_database
        WHERE datname = current_database() AND pg_has_role(datdba, 'USAGE')
        UNION ALL
        SELECT 'CREATE ON SCHEMA public' FROM pg_namespace
        WHERE nspname = 'public' AND pg_has_role(nspowner, 'USAGE')
        UNION ALL
        SELECT format('EXECUTE ON FUNCTION %s', oid::regprocedure) FROM pg_proc
        WHERE proname IN ('lo_creat', 'lo_create', 'lo_from_bytea', 'pg_logical_emit_message')
          AND pronamespace = 'pg_catalog'::regnamespace AND pg_has_role(proowner, 'USAGE')
    LOOP
        EXECUTE format('REVOKE %s FROM PUBLIC', object);
    END LOOP;
END $$;

SELECT grant_readonly_privileges();
