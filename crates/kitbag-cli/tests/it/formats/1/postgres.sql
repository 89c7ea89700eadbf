SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA kitbag;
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
    value text NOT NULL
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
    value text NOT NULL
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
INSERT INTO kitbag.appended VALUES ('local', 'accounts', 0);
INSERT INTO kitbag.appended VALUES ('local', 'approvals', 0);
INSERT INTO kitbag.appended VALUES ('local', 'audit', 4);
INSERT INTO kitbag.appended VALUES ('local', 'events', 0);
INSERT INTO kitbag.appended VALUES ('local', 'expiry', 0);
INSERT INTO kitbag.appended VALUES ('local', 'keys', 0);
INSERT INTO kitbag.appended VALUES ('local', 'ledger', 0);
INSERT INTO kitbag.appended VALUES ('local', 'messageids', 0);
INSERT INTO kitbag.appended VALUES ('local', 'messages', 0);
INSERT INTO kitbag.appended VALUES ('local', 'models', 0);
INSERT INTO kitbag.appended VALUES ('local', 'runs', 0);
INSERT INTO kitbag.appended VALUES ('local', 'sessionnotes', 0);
INSERT INTO kitbag.appended VALUES ('local', 'sessions', 0);
INSERT INTO kitbag.appended VALUES ('local', 'tokens', 0);
INSERT INTO kitbag.appended VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'trust', 0);
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'say', 1, 9223372036854775807, '{"status":"connected","added":1,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'say', 1, 9223372036854775807, '{"since":1,"actions":1,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'say', 1, 9223372036854775807, '{"definition":{"id":"say","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0"]},"actions":[{"name":"word","inputSchema":{"type":"object","properties":{"word":{"type":"string"}}},"target":{"args":["{word}"]}}]}}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'gone', 2, 9223372036854775807, '{"status":"connected","added":2,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'gone', 2, 3, '{"since":2,"actions":1,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'gone', 2, 3, '{"definition":{"id":"gone","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0","back"]},"actions":[{"name":"run"}]}}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'server', 4, 9223372036854775807, '{"status":"connected","added":4,"generation":1,"secrets":["SERVER_KEY"],"credential":"server/c0aa5dbef09c8a3e","destination":"c0c33d0cde7247bc0b21d6f26522c9d05cca0fb993531ff646383d468b5e82ae","searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'server', 4, 9223372036854775807, '{"since":4,"actions":11,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'server', 4, 9223372036854775807, '{"definition":{"id":"server","source":{"type":"mcp","transport":"stdio","command":"kitbag-fixture","args":["mcp"],"secretEnv":["SERVER_KEY"]}},"capture":{"actions":[{"name":"echo","description":"Answer with the given text","effect":"write","inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}},{"name":"arguments","description":"Answer with the arguments as they arrived","effect":"write","inputSchema":{"type":"object"}},{"name":"raw","description":"Send the given JSON text as the result","effect":"write","inputSchema":{"type":"object","properties":{"result":{"type":"string"}},"required":["result"]}},{"name":"pid","description":"Answer with the server''s process id","effect":"write","inputSchema":{"type":"object"}},{"name":"env","description":"Read an environment variable","effect":"write","inputSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}},{"name":"die","description":"Exit in the middle of the call","effect":"write","inputSchema":{"type":"object"}},{"name":"hang","description":"Never answer","effect":"write","inputSchema":{"type":"object"}},{"name":"progress","description":"Report progress, then answer","effect":"write","inputSchema":{"type":"object","properties":{"steps":{"type":"integer","minimum":0},"intervalMs":{"type":"integer","minimum":0}}}},{"name":"fail","description":"Answer with a protocol error","effect":"write","inputSchema":{"type":"object"}},{"name":"big","description":"Answer with a text of the given size","effect":"write","inputSchema":{"type":"object","properties":{"bytes":{"type":"integer","minimum":0}},"required":["bytes"]}},{"name":"change","description":"Announce that the tool list changed","effect":"write","inputSchema":{"type":"object"}}],"era":"legacy"}}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'shop', 5, 9223372036854775807, '{"since":5,"actions":1,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'shop', 5, 9223372036854775807, '{"definition":{"id":"shop","source":{"type":"api","baseUrl":"http://127.0.0.1:21741","secretHeaders":["X-Key"]},"actions":[{"name":"pay","inputSchema":{"type":"object","properties":{"amount":{"type":"integer"}}},"target":{"method":"POST","path":"/pay"}}]}}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'shop', 5, 6, '{"status":"disconnected","incomplete":true,"added":5,"generation":1}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'shop', 6, 9223372036854775807, '{"status":"connected","added":5,"generation":2,"secrets":["X-Key"],"credential":"shop/289acdcad907595a","destination":"2dec9690cfeeac4046ebeda84faf9fe242517cd242d485e5422dabdd3bec9b3c"}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'notes', 7, 8, '{"status":"disconnected","incomplete":true,"added":7,"generation":1}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'notes', 7, 8, '{"since":7,"actions":0,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'notes', 7, 8, '{"definition":{"id":"notes","source":{"type":"mcp","transport":"http","url":"http://127.0.0.1:21741/mcp","oauth":{"clientId":"app","authorizationUrl":"http://127.0.0.1:21741/authorize","tokenUrl":"http://127.0.0.1:21741/token"}}}}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'notes', 8, 9223372036854775807, '{"status":"connected","added":7,"generation":2,"login":"notes/51a7dcdea36ce7c5","destination":"1be046a6a3745eeb6a29e9f0fe86b074f25faa855549d9784240b94ae2135ce9"}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'notes', 8, 9223372036854775807, '{"since":8,"actions":2,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'notes', 8, 9223372036854775807, '{"definition":{"id":"notes","source":{"type":"mcp","transport":"http","url":"http://127.0.0.1:21741/mcp","oauth":{"clientId":"app","authorizationUrl":"http://127.0.0.1:21741/authorize","tokenUrl":"http://127.0.0.1:21741/token"}}},"capture":{"actions":[{"name":"echo","effect":"write","inputSchema":{"type":"object"}},{"name":"fail","effect":"write","inputSchema":{"type":"object"}}],"era":"legacy"}}');
INSERT INTO kitbag.entries VALUES ('local', 'loadout', 'careful', 9, 9223372036854775807, '{"toolIds":["shop","say","server.echo"],"exposure":{"say":"search"},"confirm":["shop"]}');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'connection', 'project', 1, 9223372036854775807, '{"status":"connected","added":1,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'stamp', 'project', 1, 9223372036854775807, '{"since":1,"actions":1,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'tool', 'project', 1, 9223372036854775807, '{"definition":{"id":"project","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0","trusted"]},"actions":[{"name":"run","description":"Says a word"}]}}');
INSERT INTO kitbag.format VALUES (1);
INSERT INTO kitbag.records VALUES ('local', 'accounts', '\x31613261653163646339613130313162', '{"budget":{"tokens":null,"cost":null},"requests":2,"tokens":220,"cost":4000000}');
INSERT INTO kitbag.records VALUES ('local', 'approvals', '\x35356230653535613464303239306230383536303137326133646636643266663733363231376431326430386663616566386565343830316661363835386239', '{"id":"01b76185ea","request":{"action":"shop.pay","effect":"write","input":{"amount":5},"loadout":"careful","who":"cli"},"time":"2026-12-25T16:50:56.157244854Z","expiresAt":"3000-01-01T00:00:00Z","approved":true}');
INSERT INTO kitbag.records VALUES ('local', 'approvals', '\x35646633343138643039383965346636343665376264323462626530353934643534643464356131333966663933346665633563323163323264343965663639', '{"id":"0433e46ed3","request":{"action":"shop.pay","effect":"write","input":{"amount":6},"loadout":"careful","who":"cli"},"time":"2026-12-25T16:50:56.463032088Z","expiresAt":"3000-01-01T00:00:00Z","approved":false}');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303031', '{"time":"2026-12-25T16:50:55.958586828Z","who":"cli","loadout":null,"revision":9,"action":"shop.pay","outcome":"ok","durationMs":70.662,"inputBytes":12,"outputBytes":82,"key":"first"}');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303032', '{"time":"2026-12-25T16:50:56.140173479Z","who":"cli","loadout":"careful","revision":9,"action":"shop.pay","outcome":"refused","code":"not_approved","durationMs":41.051,"inputBytes":12,"outputBytes":0}');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303033', '{"time":"2026-12-25T16:50:56.437352237Z","who":"cli","loadout":"careful","revision":9,"action":"shop.pay","outcome":"refused","code":"not_approved","durationMs":48.143,"inputBytes":12,"outputBytes":0}');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303034', '{"time":"2026-12-25T16:50:56.870575219Z","who":"session 1a2ae1cdc9a1011b","loadout":null,"revision":11,"action":"server.echo","outcome":"ok","durationMs":107.007,"inputBytes":13,"outputBytes":41,"key":"1a2ae1cdc9a1011b-m2.0"}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616531636463396131303131622f3030303030303030303030303030303030303031', '{"time":"2026-12-25T16:50:56.814709933Z","run":1,"what":"started"}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616531636463396131303131622f3030303030303030303030303030303030303032', '{"time":"2026-12-25T16:50:56.861682579Z","run":1,"what":{"replied":{"finish":"tool_calls","usage":{"reported":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0}}}}}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616531636463396131303131622f3030303030303030303030303030303030303033', '{"time":"2026-12-25T16:50:56.978186002Z","run":1,"what":{"answered":{"tool":"server_echo","isError":false}}}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616531636463396131303131622f3030303030303030303030303030303030303034', '{"time":"2026-12-25T16:50:57.022585067Z","run":1,"what":{"replied":{"finish":"stop","usage":{"reported":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0}}}}}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616531636463396131303131622f3030303030303030303030303030303030303035', '{"time":"2026-12-25T16:50:57.022610015Z","run":1,"what":{"stopped":{"ended":{"done":{"text":"Said.","object":null}}}}}');
INSERT INTO kitbag.records VALUES ('local', 'expiry', '\x30303030303030303030313739383330333835372f6b6579732f64626137343632656539663965616432623961343266356330666232646636326166633131623130313537663334396537303935636135643530383565383339', 'null');
INSERT INTO kitbag.records VALUES ('local', 'expiry', '\x30303030303030303030313739383330383035352f6b6579732f33373238336238343061343162663964323830356661616162663537313165396261613366313665373630373764393962343264643030376439343838343965', 'null');
INSERT INTO kitbag.records VALUES ('local', 'keys', '\x33373238336238343061343162663964323830356661616162663537313165396261613366313665373630373764393962343264643030376439343838343965', '{"call":"62f13314610409a266c43c532949d71b9187b7cd1a93abb054bc4354eff0862a","state":{"answered":{"content":[{"type":"text","text":"{\"paid\":1}"}],"structuredContent":{"paid":1}}}}');
INSERT INTO kitbag.records VALUES ('local', 'keys', '\x64626137343632656539663965616432623961343266356330666232646636326166633131623130313537663334396537303935636135643530383565383339', '{"call":"ce4d645f387d69e3f55ce173af1efa6b20ff834b38fee608993077a5368f542a","state":{"answered":{"content":[{"type":"text","text":"it"}]}}}');
INSERT INTO kitbag.records VALUES ('local', 'ledger', '\x316132616531636463396131303131622f3030303030303030303030303030303030303031', '{"time":"2026-12-25T16:50:56.817587237Z","model":"m@127.0.0.1:21741","finish":"tool_calls","tokens":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0},"cost":2000000}');
INSERT INTO kitbag.records VALUES ('local', 'ledger', '\x316132616531636463396131303131622f3030303030303030303030303030303030303032', '{"time":"2026-12-25T16:50:56.98457102Z","model":"m@127.0.0.1:21741","finish":"stop","tokens":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0},"cost":2000000}');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616531636463396131303131622f6d31', '1');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616531636463396131303131622f6d32', '2');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616531636463396131303131622f6d322e30', '3');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616531636463396131303131622f6d34', '4');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616531636463396131303131622f3030303030303030303030303030303030303031', '{"id":"m1","message":{"user":[{"text":"Say it"}]}}');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616531636463396131303131622f3030303030303030303030303030303030303032', '{"id":"m2","message":{"assistant":[{"toolCall":{"id":"c0","name":"server_echo","arguments":"{\"text\":\"it\"}"}}]}}');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616531636463396131303131622f3030303030303030303030303030303030303033', '{"id":"m2.0","message":{"tool":{"callId":"c0","content":[{"text":"it"}],"isError":false}}}');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616531636463396131303131622f3030303030303030303030303030303030303034', '{"id":"m4","message":{"assistant":[{"text":"Said."}]}}');
INSERT INTO kitbag.records VALUES ('local', 'models', '\x6e616d6564', '{"default":"mock","models":{"mock":{"api":"openai","url":"http://127.0.0.1:21741/v1","model":"m","key":"vault","price":{"input":10000000000,"output":100000000000,"cacheRead":10000000000,"cacheWrite":10000000000},"maxOutputTokens":null}}}');
INSERT INTO kitbag.records VALUES ('local', 'runs', '\x316132616531636463396131303131622f3030303030303030303030303030303030303031', '{"number":1,"state":{"ended":{"done":{"text":"Said.","object":null}}},"steps":2,"maxSteps":25,"schema":null,"isConcluding":false,"mayAsk":true,"started":"2026-12-25T16:50:56.81433271Z"}');
INSERT INTO kitbag.records VALUES ('local', 'sessionnotes', '\x316132616531636463396131303131622f6174746163686d656e74', '{"folder":"/tmp/kitbag-formats","project":{"file":"/tmp/kitbag-formats/kitbag.toml","user":9,"project":2}}');
INSERT INTO kitbag.records VALUES ('local', 'sessions', '\x31613261653163646339613130313162', '{"id":"1a2ae1cdc9a1011b","title":"Say it","model":"mock","revision":11,"loadout":null,"instructions":null,"created":"2026-12-25T16:50:56.79436274Z","updated":"2026-12-25T16:50:57.023235207Z","worker":16974597896799334658,"run":{"number":1,"state":{"ended":{"done":{"text":"Said.","object":null}}},"steps":2,"maxSteps":25,"schema":null,"isConcluding":false,"mayAsk":true,"started":"2026-12-25T16:50:56.81433271Z"},"version":4,"lastMessage":4,"lastEvent":5}');
INSERT INTO kitbag.records VALUES ('local', 'tokens', '\x6369', '{"hash":"da816d514eaa595c10c939b44003d4233998cda5b207702464a1a717e05b2a92","role":"admin","created":"2026-12-25T16:50:57.138520868Z","expires":null}');
INSERT INTO kitbag.records VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'trust', '\x66696c6573', '{"files":"560cbfdddde5617280b9e4fac101df6672ab7c4c6051c2511415ff51faafb454","at":1}');
INSERT INTO kitbag.revisions VALUES ('local', 1, '{"revision":1,"time":"2026-12-25T16:50:54.953470452Z","summary":"apply say"}');
INSERT INTO kitbag.revisions VALUES ('local', 2, '{"revision":2,"time":"2026-12-25T16:50:55.010855986Z","summary":"apply gone"}');
INSERT INTO kitbag.revisions VALUES ('local', 3, '{"revision":3,"time":"2026-12-25T16:50:55.067235339Z","summary":"remove gone"}');
INSERT INTO kitbag.revisions VALUES ('local', 4, '{"revision":4,"time":"2026-12-25T16:50:55.197118395Z","summary":"add server"}');
INSERT INTO kitbag.revisions VALUES ('local', 5, '{"revision":5,"time":"2026-12-25T16:50:55.295101064Z","summary":"apply shop"}');
INSERT INTO kitbag.revisions VALUES ('local', 6, '{"revision":6,"time":"2026-12-25T16:50:55.405540936Z","summary":"connect shop"}');
INSERT INTO kitbag.revisions VALUES ('local', 7, '{"revision":7,"time":"2026-12-25T16:50:55.502112495Z","summary":"apply notes"}');
INSERT INTO kitbag.revisions VALUES ('local', 8, '{"revision":8,"time":"2026-12-25T16:50:55.733430767Z","summary":"log in to notes"}');
INSERT INTO kitbag.revisions VALUES ('local', 9, '{"revision":9,"time":"2026-12-25T16:50:55.853344689Z","summary":"set loadout careful"}');
INSERT INTO kitbag.revisions VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 1, '{"revision":1,"time":"2026-12-25T16:50:56.667762129Z","summary":"apply project"}');
INSERT INTO kitbag.revisions VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 2, '{"revision":2,"time":"2026-12-25T16:50:56.710324924Z","summary":"change trust"}');
INSERT INTO kitbag.secrets VALUES ('local', 'model:mock', 7197310565235908940, '\x92968993fc4b46458505f6c311d3e04e8805492dbba38629e101afe7241c49a64aa9b72395a21f8981dae87f05124805098fabab3c29d466f91f97bb175092803940b18201da6e82799424');
INSERT INTO kitbag.secrets VALUES ('local', 'notes/51a7dcdea36ce7c5', -6862814537328819256, '\xf29323a7391a15073629a3a8666fdea396b61ddca198cd02478975b03a480bb6aa16df5335a9abfbece8d3a664abb8b4cf2e2f8486f13b41c596ce210c5bac35a70eaa8abe92c83ac170ef99fa66be419f35347d6f7806e998468d8af2db426aa3370062e5cdbb85e52921f85a367874c18944521563a81440a18afa8f27a136e541547ec8ffdf5325be8f1ee5db4b0d533e6e50a54165a8de538bec6ac971a939aae9c18bbb14765c667c8fa93f659c4261ec134301aef203c0ef241abeecd3f5bf6fe3b754ab978bcda06fc5de7f3e3a4f9d4b19e5f792e39d3f4d275534e0d9678147a97f445caad837f1ec245ab2a1d9984537dbd6173758293211769b1f9647b2b30608737feb231c18139b4f8944c4acba79d1052fad9d35ada261e16876b61c713ae6244be1781a8b80c6932319ebd101a7722bd258ff9cb2d1cd182531c1d43f053e2d72ed8ccd909fed8d0dcdd6ec815f421bdcd6fe8f17fabdd762e0c0098256eda50737c202616adb2aad613633b3bd6b526c35f0f95513df89c3f4c2f0e7f12461a8cc2a6d96a2b0b976336d748144b4a782d61bbbaac9f9d96ec21f1eefae8037ba01d85d61e8edba7ee03cb9e38460086d3e1be9c1be6bd9989b889ae4eb2914fc4058b7e4221c97470268c76b085639f7950f6cf9ba270883661710e087a6aedff6c726c2a0fe6c');
INSERT INTO kitbag.secrets VALUES ('local', 'server/c0aa5dbef09c8a3e', 7359983920307431476, '\x5ceae72a926edec7f2a54366d6ca5c2078d0bd7132f290a0ac1c30778726ed99cc3744e7594490a57c8d5c88f8379ba641e0e60e71ecfb158e0be1f350273facbb52ca2b889a3d059e077af2e7d172a24565ef547196bfbc975eda3dbe290025682a9fe69bf96f1c55597c7e6dedfc369126a655a793b2c915b3c0c2eee04e49510f6791c38ca7b276b54c5b5648dfb67c201c105d2635a606d64463e7cd88fb3882bb2a44507ce2');
INSERT INTO kitbag.secrets VALUES ('local', 'shop/289acdcad907595a', -4678121350219423898, '\xef08b2428734157b3f129d9e60de3e6defbee84ff80016e357253329003faff1120c8d63674371b3934071a4ccb728276e59bb0b7dff9da03518e57951614cfd3692f0aef75e92bad1be742975020c52ad8b66328f3715dc0982c9c0ef84a5c3e9d788d41350477c219b40dc544c5cad3a9e7589464ace1fe4f56e16d4bd673a04ced3eb089b0200e957efb4afe0deabaf15f6f7ca89e08e262f6fec3cb7390524');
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
