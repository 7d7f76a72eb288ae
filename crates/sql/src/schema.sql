SELECT json_build_object(
  'schema', n.nspname,
  'name', c.relname,
  'is_view', c.relkind IN ('v', 'm'),
  'estimated_rows', CASE WHEN c.reltuples >= 0 THEN c.reltuples::bigint END,
  'row_security', c.relrowsecurity,
  'is_public', coalesce(has_table_privilege(to_regrole('anon')::oid, c.oid, 'SELECT, INSERT, UPDATE, DELETE'), false),
  'columns', (
    SELECT coalesce(json_agg(json_build_object(
      'name', a.attname,
      'kind', format_type(a.atttypid, a.atttypmod),
      'required', a.attnotnull,
      'default', CASE WHEN a.attidentity <> '' THEN 'identity' ELSE pg_get_expr(d.adbin, d.adrelid) END,
      'choices', (SELECT coalesce(json_agg(enumlabel ORDER BY enumsortorder), '[]') FROM pg_enum WHERE enumtypid = a.atttypid)
    ) ORDER BY a.attnum), '[]')
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'key', (
    SELECT coalesce(json_agg(a.attname ORDER BY array_position(k.conkey, a.attnum)), '[]')
    FROM pg_constraint k JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
    WHERE k.conrelid = c.oid AND k.contype = 'p'),
  'rules', (
    SELECT coalesce(json_agg(rule), '[]') FROM (
      SELECT pg_get_constraintdef(oid) AS rule FROM pg_constraint WHERE conrelid = c.oid AND contype <> 'n'
      UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index
        WHERE indrelid = c.oid AND NOT EXISTS (SELECT 1 FROM pg_constraint WHERE conindid = indexrelid)
      UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
      UNION ALL SELECT concat('POLICY ', policyname, ' FOR ', cmd, ' TO ', array_to_string(roles, ', '),
          ' USING ' || qual, ' WITH CHECK ' || with_check)
        FROM pg_policies WHERE schemaname = n.nspname AND tablename = c.relname
    ) rules)
)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'escrow')
  AND has_table_privilege(c.oid, 'SELECT')
  AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
ORDER BY n.nspname <> 'public', n.nspname, c.relname
