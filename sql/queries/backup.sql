-- count_reviews --
SELECT count(*) FROM reviews

-- list_tables --
SELECT relname, array_agg(attname::text ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = 'nightscore'::regnamespace AND relkind = 'r' AND relname <> 'alembic_version'
  AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
GROUP BY relname ORDER BY relname

-- list_sequences --
-- A sequence is identified by its column, because its generated name may differ between databases.
SELECT t.relname, attname, last_value
FROM pg_sequences
JOIN pg_class s ON s.relname = sequencename AND s.relnamespace = 'nightscore'::regnamespace
JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = s.oid AND deptype IN ('a', 'i')
JOIN pg_class t ON t.oid = refobjid
JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
WHERE schemaname = 'nightscore' AND last_value IS NOT NULL
ORDER BY 1, 2

-- set_sequence --
SELECT setval(pg_get_serial_sequence(quote_ident(%(table)s), %(column)s), %(value)s)

-- list_foreign_keys --
SELECT t.relname, referenced.relname
FROM pg_constraint
JOIN pg_class t ON t.oid = conrelid
JOIN pg_class referenced ON referenced.oid = confrelid
WHERE connamespace = 'nightscore'::regnamespace AND conrelid <> confrelid

-- list_secondary_indexes --
SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
FROM pg_index JOIN pg_class t ON t.oid = indrelid
WHERE relnamespace = 'nightscore'::regnamespace AND relkind = 'r'
  AND NOT indisunique AND NOT indisexclusion

-- list_contents --
SELECT name FROM (VALUES
    ('reviews', EXISTS (TABLE review_versions) OR EXISTS (TABLE incoming)),
    ('rejects', EXISTS (TABLE rejected_rows)),
    ('erasures', EXISTS (TABLE erased) OR EXISTS (TABLE erased_names)),
    ('saved sources', EXISTS (TABLE saved_sources)),
    ('trained models', EXISTS (SELECT FROM model_versions WHERE origin <> 'starter'))
) AS contents (name, is_present)
WHERE is_present

-- list_dependent_views --
SELECT DISTINCT dependent.oid::regclass::text
FROM pg_depend
JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
JOIN pg_class dependent ON dependent.oid = ev_class
JOIN pg_class referenced ON refclassid = 'pg_class'::regclass AND referenced.oid = refobjid
WHERE referenced.relnamespace = 'nightscore'::regnamespace
  AND dependent.relnamespace <> referenced.relnamespace

-- list_drop_statements --
-- The schema itself is kept, because the role may not be allowed to create one.
SELECT format('DROP %%s IF EXISTS %%s CASCADE', object.type, object.identity)
FROM pg_depend, pg_identify_object(classid, objid, 0) AS object
WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'nightscore'::regnamespace
  AND object.type <> 'default acl'
ORDER BY object.type IN ('sequence', 'type')
