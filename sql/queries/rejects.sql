-- list_recent --
SELECT reject_id, source, file, line, reason, left(coalesce(text, raw), 200) AS text FROM rejects
WHERE %(source)s IS NULL OR source = %(source)s
ORDER BY reject_id DESC LIMIT %(limit)s

-- get_sources --
SELECT id, source FROM rejected_rows WHERE id = ANY (%(ids)s::bigint[])
