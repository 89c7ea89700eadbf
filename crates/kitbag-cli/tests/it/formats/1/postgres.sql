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
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'server', 4, 9223372036854775807, '{"status":"connected","added":4,"generation":1,"secrets":["SERVER_KEY"],"credential":"server/e2ade1f99c2e9625","destination":"c0c33d0cde7247bc0b21d6f26522c9d05cca0fb993531ff646383d468b5e82ae","searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'server', 4, 9223372036854775807, '{"since":4,"actions":11,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'server', 4, 9223372036854775807, '{"definition":{"id":"server","source":{"type":"mcp","transport":"stdio","command":"kitbag-fixture","args":["mcp"],"secretEnv":["SERVER_KEY"]}},"capture":{"actions":[{"name":"echo","description":"Answer with the given text","effect":"write","inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}},{"name":"arguments","description":"Answer with the arguments as they arrived","effect":"write","inputSchema":{"type":"object"}},{"name":"raw","description":"Send the given JSON text as the result","effect":"write","inputSchema":{"type":"object","properties":{"result":{"type":"string"}},"required":["result"]}},{"name":"pid","description":"Answer with the server''s process id","effect":"write","inputSchema":{"type":"object"}},{"name":"env","description":"Read an environment variable","effect":"write","inputSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}},{"name":"die","description":"Exit in the middle of the call","effect":"write","inputSchema":{"type":"object"}},{"name":"hang","description":"Never answer","effect":"write","inputSchema":{"type":"object"}},{"name":"progress","description":"Report progress, then answer","effect":"write","inputSchema":{"type":"object","properties":{"steps":{"type":"integer","minimum":0},"intervalMs":{"type":"integer","minimum":0}}}},{"name":"fail","description":"Answer with a protocol error","effect":"write","inputSchema":{"type":"object"}},{"name":"big","description":"Answer with a text of the given size","effect":"write","inputSchema":{"type":"object","properties":{"bytes":{"type":"integer","minimum":0}},"required":["bytes"]}},{"name":"change","description":"Announce that the tool list changed","effect":"write","inputSchema":{"type":"object"}}],"era":"legacy"}}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'shop', 5, 9223372036854775807, '{"since":5,"actions":1,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'shop', 5, 9223372036854775807, '{"definition":{"id":"shop","source":{"type":"api","baseUrl":"http://127.0.0.1:21741","secretHeaders":["X-Key"]},"actions":[{"name":"pay","inputSchema":{"type":"object","properties":{"amount":{"type":"integer"}}},"target":{"method":"POST","path":"/pay"}}]}}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'shop', 5, 6, '{"status":"disconnected","incomplete":true,"added":5,"generation":1}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'shop', 6, 9223372036854775807, '{"status":"connected","added":5,"generation":2,"secrets":["X-Key"],"credential":"shop/ecad220a1ce91f91","destination":"2dec9690cfeeac4046ebeda84faf9fe242517cd242d485e5422dabdd3bec9b3c"}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'notes', 7, 8, '{"status":"disconnected","incomplete":true,"added":7,"generation":1}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'notes', 7, 8, '{"since":7,"actions":0,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'notes', 7, 8, '{"definition":{"id":"notes","source":{"type":"mcp","transport":"http","url":"http://127.0.0.1:21741/mcp","oauth":{"clientId":"app","authorizationUrl":"http://127.0.0.1:21741/authorize","tokenUrl":"http://127.0.0.1:21741/token"}}}}');
INSERT INTO kitbag.entries VALUES ('local', 'connection', 'notes', 8, 9223372036854775807, '{"status":"connected","added":7,"generation":2,"login":"notes/1c244119ab885872","destination":"1be046a6a3745eeb6a29e9f0fe86b074f25faa855549d9784240b94ae2135ce9"}');
INSERT INTO kitbag.entries VALUES ('local', 'stamp', 'notes', 8, 9223372036854775807, '{"since":8,"actions":2,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('local', 'tool', 'notes', 8, 9223372036854775807, '{"definition":{"id":"notes","source":{"type":"mcp","transport":"http","url":"http://127.0.0.1:21741/mcp","oauth":{"clientId":"app","authorizationUrl":"http://127.0.0.1:21741/authorize","tokenUrl":"http://127.0.0.1:21741/token"}}},"capture":{"actions":[{"name":"echo","effect":"write","inputSchema":{"type":"object"}},{"name":"fail","effect":"write","inputSchema":{"type":"object"}}],"era":"legacy"}}');
INSERT INTO kitbag.entries VALUES ('local', 'loadout', 'careful', 9, 9223372036854775807, '{"toolIds":["shop","say","server.echo"],"exposure":{"say":"search"},"confirm":["shop"]}');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'connection', 'project', 1, 9223372036854775807, '{"status":"connected","added":1,"generation":1,"searchPath":"/tmp/kitbag-formats:/usr/bin:/bin"}');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'stamp', 'project', 1, 9223372036854775807, '{"since":1,"actions":1,"prefixed":true}');
INSERT INTO kitbag.entries VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'tool', 'project', 1, 9223372036854775807, '{"definition":{"id":"project","source":{"type":"cli","command":"kitbag-fixture","args":["exit","0","trusted"]},"actions":[{"name":"run","description":"Says a word"}]}}');
INSERT INTO kitbag.format VALUES (1);
INSERT INTO kitbag.records VALUES ('local', 'accounts', '\x31613261653831396661633633666534', '{"budget":{"tokens":null,"cost":null},"requests":2,"tokens":220,"cost":4000000}');
INSERT INTO kitbag.records VALUES ('local', 'approvals', '\x35356230653535613464303239306230383536303137326133646636643266663733363231376431326430386663616566386565343830316661363835386239', '{"id":"f08668fec9","request":{"action":"shop.pay","effect":"write","input":{"amount":5},"loadout":"careful","who":"cli"},"time":"2026-12-25T18:41:00.163378418Z","expiresAt":"3000-01-01T00:00:00Z","approved":true}');
INSERT INTO kitbag.records VALUES ('local', 'approvals', '\x35646633343138643039383965346636343665376264323462626530353934643534643464356131333966663933346665633563323163323264343965663639', '{"id":"190a04b73e","request":{"action":"shop.pay","effect":"write","input":{"amount":6},"loadout":"careful","who":"cli"},"time":"2026-12-25T18:41:00.238891914Z","expiresAt":"3000-01-01T00:00:00Z","approved":false}');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303031', '[{"time":"2026-12-25T18:41:00.115020843Z","who":"cli","loadout":null,"revision":9,"action":"shop.pay","outcome":"ok","durationMs":18.557,"inputBytes":12,"outputBytes":82,"key":"first"}]');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303032', '[{"time":"2026-12-25T18:41:00.157288239Z","who":"cli","loadout":"careful","revision":9,"action":"shop.pay","outcome":"refused","code":"not_approved","durationMs":10.225,"inputBytes":12,"outputBytes":0}]');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303033', '[{"time":"2026-12-25T18:41:00.232662253Z","who":"cli","loadout":"careful","revision":9,"action":"shop.pay","outcome":"refused","code":"not_approved","durationMs":10.475,"inputBytes":12,"outputBytes":0}]');
INSERT INTO kitbag.records VALUES ('local', 'audit', '\x3030303030303030303030303030303030303034', '[{"time":"2026-12-25T18:41:00.355525617Z","who":"session 1a2ae819fac63fe4","loadout":null,"revision":11,"action":"server.echo","outcome":"ok","durationMs":20.097,"inputBytes":13,"outputBytes":41,"key":"1a2ae819fac63fe4-m2.0"}]');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616538313966616336336665342f3030303030303030303030303030303030303031', '{"time":"2026-12-25T18:41:00.336262891Z","run":1,"what":"started"}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616538313966616336336665342f3030303030303030303030303030303030303032', '{"time":"2026-12-25T18:41:00.349169279Z","run":1,"what":{"replied":{"finish":"tool_calls","usage":{"reported":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0}}}}}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616538313966616336336665342f3030303030303030303030303030303030303033', '{"time":"2026-12-25T18:41:00.376155922Z","run":1,"what":{"answered":{"tool":"server_echo","isError":false}}}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616538313966616336336665342f3030303030303030303030303030303030303034', '{"time":"2026-12-25T18:41:00.391460379Z","run":1,"what":{"replied":{"finish":"stop","usage":{"reported":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0}}}}}');
INSERT INTO kitbag.records VALUES ('local', 'events', '\x316132616538313966616336336665342f3030303030303030303030303030303030303035', '{"time":"2026-12-25T18:41:00.39147178Z","run":1,"what":{"stopped":{"ended":{"done":{"text":"Said.","object":null}}}}}');
INSERT INTO kitbag.records VALUES ('local', 'expiry', '\x30303030303030303030313739383331303436302f6b6579732f36386438383162363864386163633830363062623537366465646634383036313862366535353165653335643031323265376436383766303930323032343434', 'null');
INSERT INTO kitbag.records VALUES ('local', 'expiry', '\x30303030303030303030313739383331343636302f6b6579732f33373238336238343061343162663964323830356661616162663537313165396261613366313665373630373764393962343264643030376439343838343965', 'null');
INSERT INTO kitbag.records VALUES ('local', 'keys', '\x33373238336238343061343162663964323830356661616162663537313165396261613366313665373630373764393962343264643030376439343838343965', '{"call":"62f13314610409a266c43c532949d71b9187b7cd1a93abb054bc4354eff0862a","state":{"answered":{"content":[{"type":"text","text":"{\"paid\":1}"}],"structuredContent":{"paid":1}}}}');
INSERT INTO kitbag.records VALUES ('local', 'keys', '\x36386438383162363864386163633830363062623537366465646634383036313862366535353165653335643031323265376436383766303930323032343434', '{"call":"ce4d645f387d69e3f55ce173af1efa6b20ff834b38fee608993077a5368f542a","state":{"answered":{"content":[{"type":"text","text":"it"}]}}}');
INSERT INTO kitbag.records VALUES ('local', 'ledger', '\x316132616538313966616336336665342f3030303030303030303030303030303030303031', '{"time":"2026-12-25T18:41:00.339750199Z","model":"m@127.0.0.1:21741","finish":"tool_calls","tokens":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0},"cost":2000000}');
INSERT INTO kitbag.records VALUES ('local', 'ledger', '\x316132616538313966616336336665342f3030303030303030303030303030303030303032', '{"time":"2026-12-25T18:41:00.379712019Z","model":"m@127.0.0.1:21741","finish":"stop","tokens":{"input":100,"cacheRead":0,"cacheWrite":0,"output":10,"reasoning":0},"cost":2000000}');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616538313966616336336665342f6d31', '1');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616538313966616336336665342f6d32', '2');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616538313966616336336665342f6d322e30', '3');
INSERT INTO kitbag.records VALUES ('local', 'messageids', '\x316132616538313966616336336665342f6d34', '4');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616538313966616336336665342f3030303030303030303030303030303030303031', '{"id":"m1","message":{"user":[{"text":"Say it"}]}}');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616538313966616336336665342f3030303030303030303030303030303030303032', '{"id":"m2","message":{"assistant":[{"toolCall":{"id":"c0","name":"server_echo","arguments":"{\"text\":\"it\"}"}}]}}');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616538313966616336336665342f3030303030303030303030303030303030303033', '{"id":"m2.0","message":{"tool":{"callId":"c0","content":[{"text":"it"}],"isError":false}}}');
INSERT INTO kitbag.records VALUES ('local', 'messages', '\x316132616538313966616336336665342f3030303030303030303030303030303030303034', '{"id":"m4","message":{"assistant":[{"text":"Said."}]}}');
INSERT INTO kitbag.records VALUES ('local', 'models', '\x6e616d6564', '{"default":"mock","models":{"mock":{"api":"openai","url":"http://127.0.0.1:21741/v1","model":"m","key":"vault","price":{"input":10000000000,"output":100000000000,"cacheRead":10000000000,"cacheWrite":10000000000},"maxOutputTokens":null}}}');
INSERT INTO kitbag.records VALUES ('local', 'runs', '\x316132616538313966616336336665342f3030303030303030303030303030303030303031', '{"number":1,"state":{"ended":{"done":{"text":"Said.","object":null}}},"steps":2,"maxSteps":25,"schema":null,"isConcluding":false,"mayAsk":true,"started":"2026-12-25T18:41:00.336188352Z"}');
INSERT INTO kitbag.records VALUES ('local', 'sessionnotes', '\x316132616538313966616336336665342f6174746163686d656e74', '{"folder":"/tmp/kitbag-formats","project":{"file":"/tmp/kitbag-formats/kitbag.toml","user":9,"project":2}}');
INSERT INTO kitbag.records VALUES ('local', 'sessions', '\x31613261653831396661633633666534', '{"id":"1a2ae819fac63fe4","title":"Say it","model":"mock","revision":11,"loadout":null,"instructions":null,"created":"2026-12-25T18:41:00.332166504Z","updated":"2026-12-25T18:41:00.391907306Z","worker":1798176980286829505,"run":{"number":1,"state":{"ended":{"done":{"text":"Said.","object":null}}},"steps":2,"maxSteps":25,"schema":null,"isConcluding":false,"mayAsk":true,"started":"2026-12-25T18:41:00.336188352Z"},"version":4,"lastMessage":4,"lastEvent":5}');
INSERT INTO kitbag.records VALUES ('local', 'tokens', '\x6369', '{"hash":"10bb53822fa9d0b8e9f48d78fb010398fb833cdb2f48a0b9493d7bf02245b713","role":"admin","created":"2026-12-25T18:41:00.42111165Z","expires":null}');
INSERT INTO kitbag.records VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 'trust', '\x66696c6573', '{"files":"560cbfdddde5617280b9e4fac101df6672ab7c4c6051c2511415ff51faafb454","at":1}');
INSERT INTO kitbag.revisions VALUES ('local', 1, '{"revision":1,"time":"2026-12-25T18:40:59.785530909Z","summary":"apply say"}');
INSERT INTO kitbag.revisions VALUES ('local', 2, '{"revision":2,"time":"2026-12-25T18:40:59.815422179Z","summary":"apply gone"}');
INSERT INTO kitbag.revisions VALUES ('local', 3, '{"revision":3,"time":"2026-12-25T18:40:59.841924676Z","summary":"remove gone"}');
INSERT INTO kitbag.revisions VALUES ('local', 4, '{"revision":4,"time":"2026-12-25T18:40:59.895017274Z","summary":"add server"}');
INSERT INTO kitbag.revisions VALUES ('local', 5, '{"revision":5,"time":"2026-12-25T18:40:59.930323499Z","summary":"apply shop"}');
INSERT INTO kitbag.revisions VALUES ('local', 6, '{"revision":6,"time":"2026-12-25T18:40:59.959766711Z","summary":"connect shop"}');
INSERT INTO kitbag.revisions VALUES ('local', 7, '{"revision":7,"time":"2026-12-25T18:40:59.990121158Z","summary":"apply notes"}');
INSERT INTO kitbag.revisions VALUES ('local', 8, '{"revision":8,"time":"2026-12-25T18:41:00.052320902Z","summary":"log in to notes"}');
INSERT INTO kitbag.revisions VALUES ('local', 9, '{"revision":9,"time":"2026-12-25T18:41:00.085798876Z","summary":"set loadout careful"}');
INSERT INTO kitbag.revisions VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 1, '{"revision":1,"time":"2026-12-25T18:41:00.29314842Z","summary":"apply project"}');
INSERT INTO kitbag.revisions VALUES ('project:7ef6cd62a1d8bec8db9c0c9710397eb5233f07df7eeafccf92e1adec80ee4ae1', 2, '{"revision":2,"time":"2026-12-25T18:41:00.301935057Z","summary":"change trust"}');
INSERT INTO kitbag.secrets VALUES ('local', 'model:mock', 7313552716845830416, '\x1fbb02f7961f2c35c90daf69c06b86da44de4250ca7abc7c968c8b980c532c1de6d0f0ab72273a83985881a7bd6e95346d87542946ed589d15629ce44bbb511d0ec60338ecd31bee0b771d');
INSERT INTO kitbag.secrets VALUES ('local', 'notes/1c244119ab885872', 5850964698777302804, '\x4d3f6d0feef8b177efe2aa56be0209ac0a49ee84f64fff55636c0ee0fb2f4706eb3b44a394a115165b71b2713b97ee30b1e45bbf7b042530274d66e23f25f01abaa1650d864e9cb3893863ac1c332d2d6cd9a34a88915cebb91183928229f6f00d035947799e0cf6589af63ef7b5bc972e70266f1fee8b6252ea9ff22e7b305deb5143b751364343cc1554a0beb3cffcac19a587d7da8b25fe2a8c59b46136f60c6a5018bdab24bd4c51f0266891f2d76be5c2e6b872501a1f84071aca29fccd0ebe6aec183f66a1fb78d6d9d697135435ed465bcec1fec010188db95c93cd2f24c19e93df947e8675253178236ccc2211576fbd0c3737f4ad915212ed29d259fba57a6eff9267803047a6959715ff509cba704e41f8169d5e1c58565ec95a746f252d51060390d34d6804d64bde6d7a182937cd58e238076f04e049f7ce2ab142cee0899be5d2430a17ddfc24e3e75de9480e13500b21728f50d89da21cbb477e6acde4d0f68bb37f1fa658bfe0e207e6d51fddd0bca877140abf1b67a9bcea556ed09d349abb5ec0e8a4da4449d1246211384191fdbea6f77d37090cfd903efc93a382d98be24f802f1327e3545860f91f5f5bc2b60b687ff42ebf6015b71e89b9e845f9e0e946eaef3e7e6dcb42cf11543f79abfd91773777bfe51e96248b4bb3674d8fe8c6d32c07493d0edbdf');
INSERT INTO kitbag.secrets VALUES ('local', 'server/e2ade1f99c2e9625', 7163038367527383233, '\xbebd103cab7fd0d2bd86e9f5788bb984a4026b8ac333ea0cbda8c84c301fed2b5cb4fd72b16fa3f10aed22de7dd9090c7aa420810fd2ea4e89931c746f10857de735c99ac257cc3bf67c3db546d5fd20e2dd928fbb8009aee01d86dbf6db13d9745651043ee0dd42ce96dbbdefd4a4d96b52e62b6be8bc04ad9b8e1dbdf7892c3e3abaee1bb1b3dbe36c426b1b5700362c6c58aeb2b14243711f52b427974e95d9cd26aefead26ac');
INSERT INTO kitbag.secrets VALUES ('local', 'shop/ecad220a1ce91f91', -2405289105887602695, '\x18ff8e4b216d3e94bf34e0478ef41d9699d5b72de32288177108b0c9b73ba0d6dc83808e88d082a0270b8dceee844226e117b2b860a667f2bba05bcddddd6c224c4caf563ebf393d1b674abc28c9be54eaf85aad15580c956a840ca909a27f41d1fda9c9f237ed77fed4ec9cea93d9de6d3e197a51371f596400b8c8954fe56c5d9d8a5dcc56c2345d54deb89a0a24abe0fa5d469c8ecdb3a8325da2e44821d5be');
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
