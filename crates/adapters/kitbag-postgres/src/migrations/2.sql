-- Each value has a checksum. The records of format 1, which are many and soon replaced, go without.
CREATE FUNCTION kitbag.checksum(value text) RETURNS bytea LANGUAGE sql STABLE
    AS $$ SELECT substr(sha256(convert_to(value, 'UTF8')), 1, 8) $$;

CREATE FUNCTION kitbag.checked(value text, checksum bytea) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF checksum <> kitbag.checksum(value) THEN
        RAISE data_corrupted USING MESSAGE = 'a value fails its checksum';
    END IF;
    RETURN value;
END $$;

ALTER TABLE kitbag.entries ADD COLUMN checksum bytea;
ALTER TABLE kitbag.records ADD COLUMN checksum bytea;
UPDATE kitbag.entries SET checksum = kitbag.checksum(value);

-- Makes the writes of several requests, each request whole or not at all, and gives the requests whose swaps failed.
-- It is one statement, so no lock is held while the server waits for a client, which may be frozen.
-- Its plans are made once, and use the index even if the table was empty then. That makes them look costly, so JIT is off.
-- It gives NULL, and writes nothing, unless the format and the generation are as the client knows them.
CREATE FUNCTION kitbag.write(
    known_format integer, known_generation bigint, lock_space integer, locks integer[], requests integer[], owners text[],
    kinds text[], shelves text[], keys bytea[], expectations text[], new_values text[], counts bigint[]
) RETURNS integer[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    conflicts integer[] := '{}';
    request record;
    w record;
    taken bigint;
    row_key bytea;
BEGIN
    PERFORM pg_advisory_xact_lock(lock_space, number) FROM unnest(locks) AS number;
    IF (SELECT version FROM kitbag.format) IS DISTINCT FROM known_format THEN
        RETURN NULL;
    END IF;
    IF (SELECT coalesce(max(number), 0) FROM kitbag.appended WHERE owner = '') <> known_generation THEN
        RETURN NULL;
    END IF;
    -- Where every write puts a value under a key of its own, as those of run-once keys do, their order does not matter.
    IF kinds <@ '{set,swap}' AND array_position(new_values, NULL) IS NULL
        AND NOT EXISTS (SELECT FROM unnest(keys) AS key GROUP BY key HAVING count(*) > 1)
    THEN
        conflicts := ARRAY(
            SELECT u.id FROM unnest(requests, owners, kinds, shelves, keys, expectations) AS u (id, who, kind, shelf, key, expected)
            WHERE u.kind = 'swap' AND u.expected IS DISTINCT FROM (
                SELECT r.value FROM kitbag.records r WHERE r.owner = u.who AND r.shelf = u.shelf AND r.key = u.key
            )
        );
        INSERT INTO kitbag.records
            SELECT u.who, u.shelf, u.key, u.value, kitbag.checksum(u.value)
            FROM unnest(requests, owners, shelves, keys, new_values) AS u (id, who, shelf, key, value)
            WHERE u.id <> ALL (conflicts)
            ON CONFLICT (owner, shelf, key) DO UPDATE SET value = excluded.value, checksum = excluded.checksum;
        RETURN conflicts;
    END IF;
    FOR request IN
        SELECT u.id, u.who, array_agg(u.kind ORDER BY u.n) AS kind, array_agg(u.shelf ORDER BY u.n) AS shelf,
            array_agg(u.key ORDER BY u.n) AS key, array_agg(u.expected ORDER BY u.n) AS expected,
            array_agg(u.value ORDER BY u.n) AS value, array_agg(u.count ORDER BY u.n) AS count
        FROM unnest(requests, owners, kinds, shelves, keys, expectations, new_values, counts)
            WITH ORDINALITY AS u (id, who, kind, shelf, key, expected, value, count, n)
        GROUP BY u.id, u.who ORDER BY u.id
    LOOP
        BEGIN
            FOR w IN
                SELECT * FROM unnest(request.kind, request.shelf, request.key, request.expected, request.value, request.count)
                    AS u (kind, shelf, key, expected, value, count)
            LOOP
                row_key := w.key;
                IF w.kind = 'swap' THEN
                    IF w.expected IS DISTINCT FROM (
                        SELECT r.value FROM kitbag.records r WHERE r.owner = request.who AND r.shelf = w.shelf AND r.key = w.key
                    ) THEN
                        RAISE SQLSTATE 'KB001';
                    END IF;
                ELSIF w.kind = 'append' THEN
                    INSERT INTO kitbag.appended AS a VALUES (request.who, w.shelf, w.count)
                        ON CONFLICT (owner, shelf) DO UPDATE SET number = a.number + w.count RETURNING a.number INTO taken;
                    row_key := convert_to(lpad(taken::text, 20, '0'), 'UTF8');
                END IF;
                IF w.kind = 'delete before' THEN
                    DELETE FROM kitbag.records r WHERE r.owner = request.who AND r.shelf = w.shelf AND r.key < row_key;
                ELSIF w.value IS NULL THEN
                    DELETE FROM kitbag.records r WHERE r.owner = request.who AND r.shelf = w.shelf AND r.key = row_key;
                ELSE
                    INSERT INTO kitbag.records VALUES (request.who, w.shelf, row_key, w.value, kitbag.checksum(w.value))
                        ON CONFLICT (owner, shelf, key) DO UPDATE SET value = excluded.value, checksum = excluded.checksum;
                END IF;
            END LOOP;
        EXCEPTION WHEN SQLSTATE 'KB001' THEN
            conflicts := conflicts || request.id;
        END;
    END LOOP;
    RETURN conflicts;
END $$;
