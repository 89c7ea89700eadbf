SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA kitbag;
CREATE FUNCTION kitbag.checked(value text, checksum bytea) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF checksum <> kitbag.checksum(value) THEN
        RAISE data_corrupted USING MESSAGE = 'a value fails its checksum';
    END IF;
    RETURN value;
END $$;
CREATE FUNCTION kitbag.checksum(value text) RETURNS bytea
    LANGUAGE sql STABLE
    AS $$ SELECT substr(sha256(convert_to(value, 'UTF8')), 1, 8) $$;
CREATE FUNCTION kitbag.write(known_format integer, known_generation bigint, lock_space integer, locks integer[], requests integer[], owners text[], kinds text[], shelves text[], keys bytea[], expectations text[], new_values text[], counts bigint[]) RETURNS integer[]
    LANGUAGE plpgsql
    AS $$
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
CREATE TABLE kitbag.appended (
    owner text NOT NULL COLLATE pg_catalog."C",
    shelf text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL
);
CREATE TABLE kitbag.entries (
    owner text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    since bigint NOT NULL,
    until bigint DEFAULT '9223372036854775807'::bigint NOT NULL,
    value text NOT NULL,
    checksum bytea
);
CREATE TABLE kitbag.format (
    version integer NOT NULL
);
CREATE TABLE kitbag.holds (
    id bigint NOT NULL,
    name text COLLATE pg_catalog."C",
    keeper bigint NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    missed timestamp with time zone
);
CREATE TABLE kitbag.records (
    owner text NOT NULL COLLATE pg_catalog."C",
    shelf text NOT NULL COLLATE pg_catalog."C",
    key bytea NOT NULL,
    value text NOT NULL,
    checksum bytea
);
CREATE TABLE kitbag.revisions (
    owner text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    info text NOT NULL
);
CREATE TABLE kitbag.secrets (
    owner text NOT NULL COLLATE pg_catalog."C",
    reference text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE kitbag.vault (
    one boolean DEFAULT true NOT NULL,
    key_id bytea NOT NULL,
    CONSTRAINT vault_one_check CHECK (one)
);
INSERT INTO kitbag.appended VALUES ('local', 'audit', 17);
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'say', 1, 9223372036854775807, '{"status":"connected","added":1,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}', '\x7b086d86bd42c03f');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'say', 1, 9223372036854775807, '{"since":1,"actions":1,"prefixed":true}', '\x1e4b002e8ffa6234');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'say', 1, 9223372036854775807, '{"definition":{"id":"say","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0"]},"actions":[{"name":"word","inputSchema":{"type":"object","properties":{"word":{"type":"string"}}},"target":{"args":["{word}"]}}]}}', '\x4295fa9f6c8e6392');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'gone', 2, 9223372036854775807, '{"status":"connected","added":2,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}', '\x71865ac6c4c59d83');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'gone', 2, 3, '{"since":2,"actions":1,"prefixed":true}', '\x1b0a1f1b8c91100b');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'gone', 2, 3, '{"definition":{"id":"gone","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0","back"]},"actions":[{"name":"run"}]}}', '\xb060033a566672c1');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'server', 4, 9223372036854775807, '{"status":"connected","added":4,"generation":1,"secrets":["SERVER_KEY"],"credential":"server/3339e0ee68cca1ef","destination":"c0c33d0cde7247bc0b21d6f26522c9d05cca0fb993531ff646383d468b5e82ae","searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}', '\xa610f23ff4ce8d84');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'server', 4, 9223372036854775807, '{"since":4,"actions":11,"prefixed":true}', '\x62b3e74080cedc24');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'server', 4, 9223372036854775807, '{"definition":{"id":"server","source":{"type":"mcp","transport":"stdio","command":"kitbag-fixture","args":["mcp"],"secretEnv":["SERVER_KEY"]}},"capture":{"actions":[{"name":"echo","description":"Answer with the given text","effect":"destructive","inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}},{"name":"arguments","description":"Answer with the arguments as they arrived","effect":"destructive","inputSchema":{"type":"object"}},{"name":"raw","description":"Send the given JSON text as the result","effect":"destructive","inputSchema":{"type":"object","properties":{"result":{"type":"string"}},"required":["result"]}},{"name":"pid","description":"Answer with the server''s process id","effect":"destructive","inputSchema":{"type":"object"}},{"name":"env","description":"Read an environment variable","effect":"destructive","inputSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}},{"name":"die","description":"Exit in the middle of the call","effect":"destructive","inputSchema":{"type":"object"}},{"name":"hang","description":"Never answer","effect":"destructive","inputSchema":{"type":"object"}},{"name":"progress","description":"Report progress, then answer","effect":"destructive","inputSchema":{"type":"object","properties":{"steps":{"type":"integer","minimum":0},"intervalMs":{"type":"integer","minimum":0}}}},{"name":"fail","description":"Answer with a protocol error","effect":"destructive","inputSchema":{"type":"object"}},{"name":"big","description":"Answer with a text of the given size","effect":"destructive","inputSchema":{"type":"object","properties":{"bytes":{"type":"integer","minimum":0}},"required":["bytes"]}},{"name":"change","description":"Announce that the tool list changed","effect":"destructive","inputSchema":{"type":"object"}}],"era":"legacy"}}', '\x3ff8a521b97986f0');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'shop', 5, 9223372036854775807, '{"since":5,"actions":1,"prefixed":true}', '\x321a69137f29ad01');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'shop', 5, 9223372036854775807, '{"definition":{"id":"shop","source":{"type":"api","baseUrl":"http://127.0.0.1:21741","secretHeaders":["X-Key"]},"actions":[{"name":"pay","inputSchema":{"type":"object","properties":{"amount":{"type":"integer"}}},"target":{"method":"POST","path":"/pay"}}]}}', '\xe171f1f9bcec6153');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'shop', 5, 6, '{"status":"disconnected","incomplete":true,"added":5,"generation":1}', '\xd397b35eaeccdfee');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'shop', 6, 9223372036854775807, '{"status":"connected","added":5,"generation":2,"secrets":["X-Key"],"credential":"shop/4bc8da61ab1f9917","destination":"2dec9690cfeeac4046ebeda84faf9fe242517cd242d485e5422dabdd3bec9b3c"}', '\x1841280f1a30995f');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'notes', 7, 8, '{"status":"disconnected","incomplete":true,"added":7,"generation":1}', '\x739a1aa3185b0119');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'notes', 7, 8, '{"since":7,"actions":0,"prefixed":true}', '\xdee3307349a7f40b');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'notes', 7, 8, '{"definition":{"id":"notes","source":{"type":"mcp","transport":"http","url":"http://127.0.0.1:21741/mcp","oauth":{"clientId":"app","authorizationUrl":"http://127.0.0.1:21741/authorize","tokenUrl":"http://127.0.0.1:21741/token"}}}}', '\x37e925d3e2ded828');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'notes', 8, 9223372036854775807, '{"status":"connected","added":7,"generation":2,"login":"notes/d6a67bce8a1f225a","destination":"1be046a6a3745eeb6a29e9f0fe86b074f25faa855549d9784240b94ae2135ce9"}', '\x7d5d1db1894f6242');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'notes', 8, 9223372036854775807, '{"since":8,"actions":2,"prefixed":true}', '\xf11847d7257d2409');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'notes', 8, 9223372036854775807, '{"definition":{"id":"notes","source":{"type":"mcp","transport":"http","url":"http://127.0.0.1:21741/mcp","oauth":{"clientId":"app","authorizationUrl":"http://127.0.0.1:21741/authorize","tokenUrl":"http://127.0.0.1:21741/token"}}},"capture":{"actions":[{"name":"echo","effect":"destructive","inputSchema":{"type":"object"}},{"name":"fail","effect":"destructive","inputSchema":{"type":"object"}}],"era":"legacy"}}', '\x36f98deaebd09a8c');
INSERT INTO kitbag.entries VALUES ('local', 'loadout', 'careful', 9, 9223372036854775807, '{"toolIds":["shop","say","server.echo"],"exposure":{"say":"search"},"confirm":["shop"]}', '\x43dcd440d363b84e');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'connection', 'project', 1, 9223372036854775807, '{"status":"connected","added":1,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}', '\x7b086d86bd42c03f');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'stamp', 'project', 1, 9223372036854775807, '{"since":1,"actions":1,"prefixed":true}', '\x1e4b002e8ffa6234');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'tool', 'project', 1, 9223372036854775807, '{"definition":{"id":"project","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0","trusted"]},"actions":[{"name":"run","description":"Says a word"}]}}', '\x9afd9b4e09acfba3');
INSERT INTO kitbag.format VALUES (2);
INSERT INTO kitbag.holds VALUES (5242609862187150482, 'key', 5447300767176219534, '2026-12-31 10:37:26.198162+00', NULL);
INSERT INTO kitbag.records VALUES ('local', 'accounts', '\x31613263626164313932633163396462', '{"budget":{"tokens":null,"cost":null},"requests":2,"tokens":220,"cost":4000000}', '\x34d84df254517e0d');
INSERT INTO kitbag.records VALUES ('local', 'approvals', '\x35356230653535613464303239306230383536303137326133646636643266663733363231376431326430386663616566386565343830316661363835386239', '{"id":"7a0622a00e","request":{"action":"shop.pay","effect":"write","input":"sealed:0D65eZL9XMS8WzGjg0nOxcfGLjSYAVO21WuCT0qXoV/VhN7EA4T/KlLOFxi3l+haN92AMw==","loadout":"careful","who":"cli"},"time":"2026-12-31T10:37:28.476829762Z","expiresAt":"3000-01-01T00:00:00Z","approved":true,"approvedBy":"cli"}', '\x89915c46dd8a2d8c');
INSERT INTO kitbag.records VALUES ('local', 'approvals', '\x35646633343138643039383965346636343665376264323462626530353934643534643464356131333966663933346665633563323163323264343965663639', '{"id":"6c0d0edf66","request":{"action":"shop.pay","effect":"write","input":"sealed:GeHQqiT5ieczttlxHRUWdRST+JVrxwkBmt/IJl1lFfAfmjDmmmrx4cuow5M/524ycgmjTA==","loadout":"careful","who":"cli"},"time":"2026-12-31T10:37:28.607109192Z","expiresAt":"3000-01-01T00:00:00Z","approved":false}', '\x4749b5884391d33d');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303031', '[{"time":"2026-12-31T10:37:27.610675333Z","who":"cli","loadout":null,"revision":0,"action":"toolbox.apply","outcome":"ok","durationMs":18.035,"inputBytes":0,"outputBytes":2}]', '\x816ddd483db7bb13');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303032', '[{"time":"2026-12-31T10:37:27.665560503Z","who":"cli","loadout":null,"revision":1,"action":"toolbox.apply","outcome":"ok","durationMs":14.465,"inputBytes":0,"outputBytes":2}]', '\xec6095c35e3b33bf');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303033', '[{"time":"2026-12-31T10:37:27.715569912Z","who":"cli","loadout":null,"revision":2,"action":"toolbox.remove:gone","outcome":"ok","durationMs":12.011,"inputBytes":0,"outputBytes":2}]', '\xb25aa9dee378c171');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303034', '[{"time":"2026-12-31T10:37:27.765174917Z","who":"cli","loadout":null,"revision":3,"action":"toolbox.add:server","outcome":"ok","durationMs":45.705,"inputBytes":0,"outputBytes":2}]', '\x9e1d70ad91b2aee5');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303035', '[{"time":"2026-12-31T10:37:27.855291986Z","who":"cli","loadout":null,"revision":4,"action":"toolbox.apply","outcome":"ok","durationMs":12.109,"inputBytes":0,"outputBytes":2}]', '\x85351fd8a13688b1');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303036', '[{"time":"2026-12-31T10:37:27.923789309Z","who":"cli","loadout":null,"revision":5,"action":"toolbox.connect:shop","outcome":"ok","durationMs":43.82,"inputBytes":0,"outputBytes":2}]', '\x9951bc08ec634fec');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303037', '[{"time":"2026-12-31T10:37:28.048777627Z","who":"cli","loadout":null,"revision":6,"action":"toolbox.apply","outcome":"ok","durationMs":35.39,"inputBytes":0,"outputBytes":2}]', '\xd1499cb22837fd0e');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303039', '[{"time":"2026-12-31T10:37:28.15638977Z","who":"cli","loadout":null,"revision":7,"action":"toolbox.begin_login:notes","outcome":"ok","durationMs":11.423,"inputBytes":0,"outputBytes":2},{"time":"2026-12-31T10:37:28.172519597Z","who":"cli","loadout":null,"revision":7,"action":"toolbox.finish_login:notes","outcome":"ok","durationMs":52.382,"inputBytes":0,"outputBytes":2}]', '\x019b1eb9c1526a2b');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303130', '[{"time":"2026-12-31T10:37:28.275541874Z","who":"cli","loadout":null,"revision":8,"action":"toolbox.set_loadout:careful","outcome":"ok","durationMs":26.878,"inputBytes":0,"outputBytes":2}]', '\xf0eca6d2b9125d08');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303131', '[{"time":"2026-12-31T10:37:28.345978539Z","who":"cli","loadout":null,"revision":9,"action":"shop.pay","outcome":"ok","durationMs":63.86,"inputBytes":12,"outputBytes":82,"key":"first"}]', '\x4f42665a015a1fd6');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303132', '[{"time":"2026-12-31T10:37:28.469816432Z","who":"cli","loadout":"careful","revision":9,"action":"shop.pay","outcome":"refused","code":"not_approved","durationMs":20.034,"inputBytes":12,"outputBytes":0}]', '\xbe5c1ad1f33cbe05');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303133', '[{"time":"2026-12-31T10:37:28.548191267Z","who":"cli","loadout":null,"revision":9,"action":"toolbox.approve:7a0622a00e","outcome":"ok","durationMs":10.046,"inputBytes":0,"outputBytes":2}]', '\x39a8547e308ded43');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303134', '[{"time":"2026-12-31T10:37:28.602268062Z","who":"cli","loadout":"careful","revision":9,"action":"shop.pay","outcome":"refused","code":"not_approved","durationMs":10.402,"inputBytes":12,"outputBytes":0}]', '\x59586d8ca726a187');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303135', '[{"time":"2026-12-31T10:37:28.681723258Z","who":"cli","loadout":null,"revision":9,"action":"toolbox.trust","outcome":"ok","durationMs":21.517,"inputBytes":0,"outputBytes":2}]', '\xb3dab49cb6079c57');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303136', '[{"time":"2026-12-31T10:37:28.779588804Z","who":"session 1a2cbad192c1c9db","loadout":null,"revision":11,"action":"server.echo","outcome":"ok","durationMs":62.01,"inputBytes":13,"outputBytes":41,"key":"1a2cbad192c1c9db-m2.0"}]', '\xe9b21441ff151ba6');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303137', '[{"time":"2026-12-31T10:37:28.956200719Z","who":"cli","loadout":null,"revision":9,"action":"toolbox.create_token:ci","outcome":"ok","durationMs":11.749,"inputBytes":0,"outputBytes":2}]', '\x3a4047eab97327ae');
INSERT INTO kitbag.records VALUES ('local', 'auditcheckpoints', '\x32323935383931333836303138383232383732', '{"journal":1,"running":[]}', '\xe47d69007566b1d3');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303031', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303032', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303033', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303034', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303035', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303036', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303037', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303039', '2', '\xd4735e3a265e16ee');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303130', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303131', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303133', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303135', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303136', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x61646d69747465642f3030303030303030303030303030303030303137', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x663638646336663134303639373266342f3030303030303030303030303030303030303132', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x663638646336663134303639373266342f3030303030303030303030303030303030303134', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'auditindex', '\x74616c6c79', '{"retained":100000,"last":17,"admitted":15,"refused":{"careful":{"cli":2}}}', '\x51ed5cb02792aa9f');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132636261643139326331633964622f3030303030303030303030303030303030303031', '{"time":"2026-12-31T10:37:28.757271127Z","run":1,"what":"started"}', '\xe3285529adad83fa');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132636261643139326331633964622f3030303030303030303030303030303030303032', '{"time":"2026-12-31T10:37:28.772776533Z","run":1,"what":{"replied":{"finish":"tool_calls","usage":{"reported":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0}}}}}', '\x5ca64213f9491783');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132636261643139326331633964622f3030303030303030303030303030303030303033', '{"time":"2026-12-31T10:37:28.84241611Z","run":1,"what":{"answered":{"tool":"server_echo","isError":false}}}', '\x5f3670b2f0883db9');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132636261643139326331633964622f3030303030303030303030303030303030303034', '{"time":"2026-12-31T10:37:28.885447511Z","run":1,"what":{"replied":{"finish":"stop","usage":{"reported":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0}}}}}', '\xe8717d29a98c2ad8');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132636261643139326331633964622f3030303030303030303030303030303030303035', '{"time":"2026-12-31T10:37:28.885472028Z","run":1,"what":{"stopped":{"ended":{"done":{"text":"Said.","object":null}}}}}', '\x38f9b96c7c3b75a7');
INSERT INTO kitbag.records VALUES ('local', 'expiry', '\x30303030303030303030313739383739393834382f6b6579732f35353566653534396234383465633362616663376539383739363265313661396631303636383561626432666265393831653436323735393734623161353030', 'null', '\x74234e98afe7498f');
INSERT INTO kitbag.records VALUES ('local', 'expiry', '\x30303030303030303030313739383830343034382f6b6579732f33373238336238343061343162663964323830356661616162663537313165396261613366313665373630373764393962343264643030376439343838343965', 'null', '\x74234e98afe7498f');
INSERT INTO kitbag.records VALUES ('local', 'keys', '\x33373238336238343061343162663964323830356661616162663537313165396261613366313665373630373764393962343264643030376439343838343965', '{"call":"62f13314610409a266c43c532949d71b9187b7cd1a93abb054bc4354eff0862a","tool":"shop","state":{"sealed":"sealed:+ZfxtKaesMkaI/jfOZWldbEDuEOqbC+Xs/FOveQ5AfMhTQKvUA2IpjbD+9IuuwxVxQa39zQaoqF86QmJq2bAlSl/0KLhJNyUcfulMvg5BxZP9wBox073Qz3RSrmSe6u/XLOEFjcTgulb8zihVI7zCeKVgJNtbc1mhRJKxcRtiX3lzmPfXrqL"}}', '\xac80f61516783188');
INSERT INTO kitbag.records VALUES ('local', 'keys', '\x35353566653534396234383465633362616663376539383739363265313661396631303636383561626432666265393831653436323735393734623161353030', '{"call":"ce4d645f387d69e3f55ce173af1efa6b20ff834b38fee608993077a5368f542a","tool":"server","state":{"sealed":"sealed:LWez/ylos6tHJrWHlDrN0wmjzfzgC2SVnPn5Z1sRWjpqyAa583Rritmw0EJZOm/JryTLdlreSlPVl+qEFwN47dmwrO+loAGX9wFM9/HK3Pn38b5xLYP448Jck3gaAQ=="}}', '\x6727ca04e652f1ca');
INSERT INTO kitbag.records VALUES ('local', 'ledger', '\x316132636261643139326331633964622f3030303030303030303030303030303030303031', '{"time":"2026-12-31T10:37:28.762672493Z","model":"m@127.0.0.1:21741","finish":"tool_calls","tokens":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0},"cost":2000000}', '\x648fd904cdc7ec18');
INSERT INTO kitbag.records VALUES ('local', 'ledger', '\x316132636261643139326331633964622f3030303030303030303030303030303030303032', '{"time":"2026-12-31T10:37:28.852496275Z","model":"m@127.0.0.1:21741","finish":"stop","tokens":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0},"cost":2000000}', '\xc37198a719f5a55f');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132636261643139326331633964622f6d31', '1', '\x6b86b273ff34fce1');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132636261643139326331633964622f6d32', '2', '\xd4735e3a265e16ee');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132636261643139326331633964622f6d322e30', '3', '\x4e07408562bedb8b');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132636261643139326331633964622f6d34', '4', '\x4b227777d4dd1fc6');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132636261643139326331633964622f3030303030303030303030303030303030303031', '{"id":"m1","message":{"user":[{"text":"Say it"}]}}', '\xb86bcea8fc45b0e6');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132636261643139326331633964622f3030303030303030303030303030303030303032', '{"id":"m2","message":{"assistant":[{"toolCall":{"id":"c0","name":"server_echo","arguments":"{\"text\":\"it\"}"}}]}}', '\x16ed5dd20c1a246a');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132636261643139326331633964622f3030303030303030303030303030303030303033', '{"id":"m2.0","message":{"tool":{"callId":"c0","content":[{"text":"it"}],"isError":false}}}', '\x9cacd62b6c909092');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132636261643139326331633964622f3030303030303030303030303030303030303034', '{"id":"m4","message":{"assistant":[{"text":"Said."}]}}', '\xe909eb88876aca97');
INSERT INTO kitbag.records VALUES ('local', 'models', '\x6e616d6564', '{"default":"mock","models":{"mock":{"api":"openai","url":"http://127.0.0.1:21741/v1","model":"m","key":"vault","price":{"input":10000000000,"output":100000000000,"cacheRead":10000000000,"cacheWrite":10000000000},"maxOutputTokens":null}}}', '\x1156e59911edeb88');
INSERT INTO kitbag.records VALUES ('local', 'runs', '\x316132636261643139326331633964622f3030303030303030303030303030303030303031', '{"number":1,"state":{"ended":{"done":{"text":"Said.","object":null}}},"steps":2,"maxSteps":25,"schema":null,"isConcluding":false,"mayAsk":true,"started":"2026-12-31T10:37:28.75719253Z"}', '\xf293529705cc56dc');
INSERT INTO kitbag.records VALUES ('local', 'sessionnotes', '\x316132636261643139326331633964622f6174746163686d656e74', '{"folder":"/tmp/kitbag-formats","project":{"file":"/tmp/kitbag-formats/kitbag.toml","user":9,"project":2}}', '\x947489c7a0b46ecb');
INSERT INTO kitbag.records VALUES ('local', 'sessions', '\x31613263626164313932633163396462', '{"id":"1a2cbad192c1c9db","title":"Say it","model":"mock","revision":11,"loadout":null,"instructions":null,"created":"2026-12-31T10:37:28.748278224Z","updated":"2026-12-31T10:37:28.886179763Z","worker":13275765167086570072,"run":{"number":1,"state":{"ended":{"done":{"text":"Said.","object":null}}},"steps":2,"maxSteps":25,"schema":null,"isConcluding":false,"mayAsk":true,"started":"2026-12-31T10:37:28.75719253Z"},"version":4,"lastMessage":4,"lastEvent":5}', '\x3cfca441f3b38dad');
INSERT INTO kitbag.records VALUES ('local', 'tokens', '\x6369', '{"hash":"45156b12ffeafc9ecb98e6879606fd693d4272b69f3fa18074726e479c57f5b6","role":"admin","created":"2026-12-31T10:37:28.959188044Z","expires":null}', '\xe33755d57bbb6399');
INSERT INTO kitbag.records VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'trust', '\x66696c6573', '{"files":"560cbfdddde5617280b9e4fac101df6672ab7c4c6051c2511415ff51faafb454","at":1}', '\x63bd73e6a76c5ab7');
INSERT INTO kitbag.revisions VALUES ('local', 1, '{"revision":1,"time":"2026-12-31T10:37:27.616626559Z","summary":"apply say"}');
INSERT INTO kitbag.revisions VALUES ('local', 2, '{"revision":2,"time":"2026-12-31T10:37:27.66716706Z","summary":"apply gone"}');
INSERT INTO kitbag.revisions VALUES ('local', 3, '{"revision":3,"time":"2026-12-31T10:37:27.717522084Z","summary":"remove gone"}');
INSERT INTO kitbag.revisions VALUES ('local', 4, '{"revision":4,"time":"2026-12-31T10:37:27.798624557Z","summary":"add server"}');
INSERT INTO kitbag.revisions VALUES ('local', 5, '{"revision":5,"time":"2026-12-31T10:37:27.860253205Z","summary":"apply shop"}');
INSERT INTO kitbag.revisions VALUES ('local', 6, '{"revision":6,"time":"2026-12-31T10:37:27.939137891Z","summary":"connect shop"}');
INSERT INTO kitbag.revisions VALUES ('local', 7, '{"revision":7,"time":"2026-12-31T10:37:28.05287604Z","summary":"apply notes"}');
INSERT INTO kitbag.revisions VALUES ('local', 8, '{"revision":8,"time":"2026-12-31T10:37:28.205712314Z","summary":"log in to notes"}');
INSERT INTO kitbag.revisions VALUES ('local', 9, '{"revision":9,"time":"2026-12-31T10:37:28.280959814Z","summary":"set loadout careful"}');
INSERT INTO kitbag.revisions VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 1, '{"revision":1,"time":"2026-12-31T10:37:28.683650062Z","summary":"apply project"}');
INSERT INTO kitbag.revisions VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 2, '{"revision":2,"time":"2026-12-31T10:37:28.698826508Z","summary":"change trust"}');
INSERT INTO kitbag.secrets VALUES ('local', 'model:mock', 8064663935701393845, '\x6efe3dd1b7f38f1ba09d4efa4088a270492a605b898f151528e630c9707675efde07a111287b9537f285156289a500688871679589fcbbd220819e6191303fef11f4f2ec844961b37a9cab');
INSERT INTO kitbag.secrets VALUES ('local', 'notes/d6a67bce8a1f225a', 1883968400004649407, '\x34ef05f9b04423f6dfe7797ea2122038428f0bd8da515bc8830a8b99b5f2582810657a70514d9b4ad07b2b2821f7fd8c31fb74009918115340e52c6225c0523571aab5cc02cf3655e89fee244185b91f24e8afa2e96b9e7a2a9aa26f401e56c25fe449fa51607849f4f8d68b599cd2ca62036058785bdfb1cd436b41e71ecb0317869019f58663aef70024bc4210478bf8bbd993f85ba4e18d41ecadc682552b3ccfe21817b528aa0f51476e0360f6b61de753cbd91ce74b68892a41a1c3f92a000e8e3e11d13f7962bd74e24eed87e47d02bff227db2961113f6970ef628c3d6c695602ec3344bfcdcf8457b7efd9de705b7dd9edb4b19a95d4dd2744619f2166fd85d2fa038ae2371995da74d8fe05a541ace349c28d8f66886a9d44b473cae48d12991b29d5a5cdc6a8fdb200e49bc9238a1fc4aa3ed1d3bf57897daabe7627376618a2566902be6954339d76f7f221eaedf683a2c2afd3fadc086acbc8ce4aa7fbbefd04aca85373497fed34860ae6f7e00d44474c3a88ea5e2debb2baae24f12d435ef0d98b65f576c2a90cf239be60ad6f8e46544d97e18bd2939c0414c5fbe1bb61210f3c7980adfe7a07058921857f2b65161c4a6c4412f02d7085dddbded5717a843b0cd538d5bcf4d0f34a3b4474f56fcf610cfe6c590c6a3d239878c60a1a3fdc468e748cb04785e8b48a537d5c40339ac32529e1919bdbcff0856abbfd7a78');
INSERT INTO kitbag.secrets VALUES ('local', 'server/3339e0ee68cca1ef', -3562652830142865251, '\xb91bbe216ad1a1a15a6051981719b915d88827edabddf2c2198e7948bc260904085758f4adc29aaae585934d03071c2aa9615d0b32938dcc772f77b1267d674b2f1206792435b2b0fb7991d899022c9fcd6a5cba23540f50979f3416b97dee9a7ff7e83a506723cd4af9ee53106fbb1273d4061d4e398181caf44a4eb2d5ab46b6f582de61c88d9bd2445567c5ce32b517d3d4b1e6ca1eafbfe2c18ea705b409262e827eb8f1a15a');
INSERT INTO kitbag.secrets VALUES ('local', 'server/records', 3084640934013085848, '\x87bca31901bdb734f8ab690552b07d004a10c05934f656b2e545972a8c4163b1612cc9915264d44bad8004a0ac5d5c93efbb9d3463deb9a37b4fbcf9b2f435be4bc3993e5160263aaa85401f42f271143f468dfd');
INSERT INTO kitbag.secrets VALUES ('local', 'shop/4bc8da61ab1f9917', -6648043671228999277, '\xf0773b4b5ca7e0c0f734842c2881b038515ceb04b3f0bdaee11c7e5bd31ec2e1d209dc32057223316d17a28450e3f819f2fa4b7e44b7e5d403aa16027bbfb68b8a97b48adf0683f5e590e0cfe8629f19234281f953b3c1d81865e360aaeef9dfb2e775db3059fa3986d0d485c2c479d4cfa91d5f7bd54b76aad07c8f848080476fd12b379415344ee4a1a6427c04a45d645d1303af8d68769aa98c3ba9e98942d4');
INSERT INTO kitbag.secrets VALUES ('local', 'shop/records', 7394471005731667669, '\xd1cd85df31d2fa2b011bd26546822fe556de43a36469fdbaaf7cadbbd8e7c430a980a12156ac22b140d10773ca0baf6d69f0a30d039228d99bce6413a5e4a44d31f210a5661aff087cccf963cb80c623936066ad');
INSERT INTO kitbag.vault VALUES (true, '\xffb59d677f21fffecb6729df0d75e280');
ALTER TABLE ONLY kitbag.appended
    ADD CONSTRAINT appended_pkey PRIMARY KEY (owner, shelf);
ALTER TABLE ONLY kitbag.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (owner, kind, name, until);
ALTER TABLE ONLY kitbag.holds
    ADD CONSTRAINT holds_name_key UNIQUE (name);
ALTER TABLE ONLY kitbag.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kitbag.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (owner, shelf, key);
ALTER TABLE ONLY kitbag.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (owner, revision);
ALTER TABLE ONLY kitbag.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (owner, reference);
ALTER TABLE ONLY kitbag.vault
    ADD CONSTRAINT vault_pkey PRIMARY KEY (one);
CREATE INDEX entries_owner_until_idx ON kitbag.entries USING btree (owner, until);
