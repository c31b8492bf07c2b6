-- list --
SELECT name, kind, paths, query, url_variable, cursor_column, config, options
FROM saved_sources ORDER BY name

-- save --
DELETE FROM saved_sources WHERE name = %(name)s;
INSERT INTO saved_sources (name, kind, paths, query, url_variable, cursor_column, config, options)
VALUES (
    %(name)s, %(kind)s, %(paths)s, %(query)s, %(url_variable)s, %(cursor_column)s, %(config)s,
    %(options)s
)

-- delete --
DELETE FROM saved_sources WHERE name = %(name)s

-- get_state --
-- Returns no row if the source was redefined. Every write to a row changes its xmin.
SELECT xmin::text AS row_version, state, cursor, now() - full_pass_at AS full_pass_age
FROM saved_sources
WHERE (name, kind, query, url_variable, cursor_column, config) IS NOT DISTINCT FROM
    (%(name)s, %(kind)s, %(query)s, %(url_variable)s, %(cursor_column)s, %(config)s::jsonb)

-- save_cursor --
UPDATE saved_sources
SET cursor = coalesce(%(cursor)s, cursor),
    full_pass_at = CASE WHEN %(is_full_extraction)s THEN now() ELSE full_pass_at END
WHERE name = %(name)s AND xmin::text = %(row_version)s

-- save_state --
UPDATE saved_sources SET state = %(state)s WHERE name = %(name)s AND xmin::text = %(row_version)s
