-- Carries out the plan in the setting `escrow.plan`, and leaves a report in `escrow.report`.
-- Postgres allows no transaction control under EXECUTE, so no statement can commit itself, whatever the judge
-- made of it. Unless the plan commits, the inner block ends in an exception, which rolls everything back.
DO $escrow$
DECLARE
  plan CONSTANT jsonb := current_setting('escrow.plan')::jsonb;
  mode CONSTANT text := plan->>'mode';
  marker CONSTANT text := plan->>'marker';
  counters CONSTANT text := 'SELECT coalesce(jsonb_object_agg(relid::regclass::text,
    jsonb_build_array(n_tup_ins, n_tup_upd, n_tup_del)), ''{}'') FROM pg_stat_xact_user_tables
    WHERE n_tup_ins + n_tup_upd + n_tup_del > 0';
  room bigint := plan->>'bytes';
  report jsonb := '{}';
  results jsonb[] := '{}';
  place text := 'setup';
  finished boolean := false;
  known boolean;
  step jsonb;
  item text;
  found_row record;
  total bigint;
  names text[];
  cells text[];
  kept jsonb[];
  counts bigint[];
  tally jsonb;
  detail text;
  hint text;
BEGIN
  PERFORM set_config('standard_conforming_strings', 'on', true);
  BEGIN
    IF marker IS NOT NULL THEN
      -- Waits for a landing that is still under way.
      PERFORM pg_advisory_xact_lock(4726);
      IF to_regclass('escrow.landings') IS NOT NULL THEN
        EXECUTE 'SELECT committed FROM escrow.landings WHERE marker = $1' INTO known USING marker;
      END IF;
      report := jsonb_build_object('committed_before', coalesce(known, false));
      IF mode = 'commit' AND NOT known THEN
        RAISE 'this landing was given up after an interruption';
      END IF;
    END IF;
    PERFORM set_config('lock_timeout', '5s', true);
    IF mode <> 'read' AND to_regnamespace('escrow') IS NULL
        AND NOT has_database_privilege(current_database(), 'CREATE') THEN
      RAISE 'Escrow records each landing in the schema "escrow", which this role may not create'
        USING HINT = format('The database''s owner can run: CREATE SCHEMA escrow AUTHORIZATION %I', current_user);
    END IF;

    IF known IS NULL THEN
      IF (plan->'spare_sequences')::boolean THEN
        -- An altered sequence gets new storage, which a rollback drops.
        FOR item IN SELECT format('ALTER SEQUENCE %s INCREMENT BY %s', seqrelid::regclass, seqincrement)
            FROM pg_sequence LOOP
          EXECUTE item;
        END LOOP;
      END IF;
      place := 'earlier';
      FOR item IN SELECT jsonb_array_elements_text(plan->'earlier') LOOP
        EXECUTE item;
      END LOOP;

      place := 'overloaded';
      SELECT proname INTO item FROM pg_proc
        WHERE proname IN (SELECT jsonb_array_elements_text(plan->'builtins'))
          AND pronamespace <> 'pg_catalog'::regnamespace AND pg_function_is_visible(oid)
          AND NOT EXISTS (SELECT FROM pg_depend
            WHERE classid = 'pg_proc'::regclass AND objid = pg_proc.oid AND deptype = 'e');
      IF FOUND THEN
        RAISE 'the database has a function of its own called %', item;
      END IF;

      IF mode = 'read' THEN
        PERFORM set_config('transaction_read_only', 'on', true);
      ELSE
        EXECUTE counters INTO tally;
        report := report || jsonb_build_object('before', tally);
      END IF;
      FOR step IN SELECT jsonb_array_elements(plan->'steps') LOOP
        place := cardinality(results);
        total := 0; names := '{}'; kept := '{}'; counts := '{}';
        FOR item IN SELECT jsonb_array_elements_text(step->'counted') LOOP
          BEGIN
            EXECUTE 'SELECT count(*) FROM ' || item INTO total;
            counts := array_append(counts, total);
          EXCEPTION WHEN OTHERS THEN
            counts := array_append(counts, NULL);
          END;
          total := 0;
        END LOOP;
        IF (step->'rows')::boolean THEN
          FOR found_row IN EXECUTE step->>'sql' LOOP
            total := total + 1;
            IF total <= (plan->'rows')::int AND room > 0 THEN
              SELECT array_agg(key ORDER BY ordinality),
                     array_agg(CASE WHEN length(value) > (plan->'cell')::int
                       THEN left(value, (plan->'cell')::int) || '…' ELSE value END ORDER BY ordinality)
                INTO names, cells FROM json_each_text(row_to_json(found_row)) WITH ORDINALITY;
              kept := array_append(kept, to_jsonb(coalesce(cells, '{}')));
              room := room - octet_length(to_jsonb(cells)::text);
            ELSIF mode = 'read' THEN
              EXIT;
            END IF;
          END LOOP;
        ELSIF step->>'sql' IS NOT NULL THEN
          EXECUTE step->>'sql';
          GET DIAGNOSTICS total = ROW_COUNT;
        END IF;
        results := array_append(results, jsonb_build_object(
          'total', total, 'columns', coalesce(names, '{}'), 'rows', kept, 'counts', counts));
      END LOOP;

      place := 'end';
      IF mode <> 'read' THEN
        SET CONSTRAINTS ALL IMMEDIATE;
        EXECUTE counters INTO tally;
        report := report || jsonb_build_object('after', tally);
      END IF;
      IF marker IS NOT NULL THEN
        IF to_regnamespace('escrow') IS NULL THEN
          CREATE SCHEMA escrow;
        END IF;
        IF to_regclass('escrow.landings') IS NULL THEN
          CREATE TABLE escrow.landings (
            marker text PRIMARY KEY, committed boolean NOT NULL, at timestamptz NOT NULL DEFAULT now());
        END IF;
        -- A marker that says no stops a request that is still on its way.
        EXECUTE 'INSERT INTO escrow.landings VALUES ($1, $2)' USING marker, mode = 'commit';
      END IF;
      FOR item IN SELECT jsonb_array_elements_text(plan->'records') LOOP
        EXECUTE item;
      END LOOP;
    END IF;

    finished := true;
    IF marker IS NULL THEN
      RAISE 'rolled back';
    END IF;
  EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
    IF NOT finished THEN
      GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
      report := jsonb_build_object('failure', jsonb_build_object('place', place, 'code', SQLSTATE,
        'message', left(SQLERRM, 2000), 'detail', left(detail, 2000), 'hint', left(hint, 2000)));
    END IF;
  END;
  PERFORM set_config('escrow.report', (report || jsonb_build_object('results', results))::text, true);
END
$escrow$;
SELECT current_setting('escrow.report') AS report
