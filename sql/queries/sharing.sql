-- get_role --
SELECT shobj_description(oid, 'pg_authid') AS comment FROM pg_roles WHERE rolname = %(user)s

-- create_role --
CREATE ROLE {user};
COMMENT ON ROLE {user} IS {comment};
ALTER ROLE {user} SET search_path = nightscore;
ALTER ROLE {user} SET default_transaction_read_only = on;
-- JIT compilation of a query on these views takes longer than its execution.
ALTER ROLE {user} SET jit = off

-- set_password --
ALTER ROLE {user} PASSWORD {password_hash}

-- enable_login --
ALTER ROLE {user} LOGIN;
GRANT USAGE ON SCHEMA nightscore TO {user}

-- grant_privileges --
SELECT grant_readonly_privileges()

-- list_write_privileges --
SELECT name FROM (VALUES
    ('large objects', has_function_privilege(%(user)s, 'lo_create(oid)', 'EXECUTE')),
    ('temporary tables', has_database_privilege(%(user)s, current_database(), 'TEMPORARY')),
    ('tables', EXISTS (SELECT FROM pg_namespace WHERE nspname !~ '^pg_temp'
        AND has_schema_privilege(%(user)s, oid, 'CREATE')))
) AS privileges (name, is_granted)
WHERE is_granted

-- disable_login --
-- Revoking the schema also blocks sessions that are still open.
ALTER ROLE {user} NOLOGIN;
REVOKE USAGE ON SCHEMA nightscore FROM {user}
