-- get_server_info --
SELECT
    current_setting('server_version_num')::integer / 10000 AS version,
    current_setting('server_encoding') AS encoding,
    EXISTS (SELECT FROM pg_namespace WHERE nspname = 'nightscore') AS has_schema

-- create --
CREATE SCHEMA nightscore

-- has_version_table --
SELECT EXISTS (
    SELECT FROM pg_tables WHERE schemaname = 'nightscore' AND tablename = 'alembic_version'
)

-- get_revision --
SELECT version_num FROM nightscore.alembic_version
