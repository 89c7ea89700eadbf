-- JSON is kept as text, since jsonb would rewrite it and refuses \u0000.

-- Its name and its column stay the same in every format.
CREATE TABLE kitbag.format (version integer NOT NULL);
INSERT INTO kitbag.format VALUES (0);

CREATE TABLE kitbag.revisions (
    owner text COLLATE "C",
    revision bigint,
    info text NOT NULL,
    PRIMARY KEY (owner, revision)
);

-- One part of a catalog, which holds in the revisions from `since` up to but not including `until`.
CREATE TABLE kitbag.entries (
    owner text COLLATE "C",
    kind text COLLATE "C",
    name text COLLATE "C",
    since bigint NOT NULL,
    until bigint DEFAULT 9223372036854775807,
    value text NOT NULL,
    PRIMARY KEY (owner, kind, name, until)
);
CREATE INDEX ON kitbag.entries (owner, until);

CREATE TABLE kitbag.records (
    owner text COLLATE "C",
    shelf text COLLATE "C",
    key bytea,
    value text NOT NULL,
    PRIMARY KEY (owner, shelf, key)
);

-- The last number that was appended under. A sequence would leave gaps, and not follow the order of commits.
CREATE TABLE kitbag.appended (
    owner text COLLATE "C",
    shelf text COLLATE "C",
    number bigint NOT NULL,
    PRIMARY KEY (owner, shelf)
);

-- Presences, which have no name, and the vault's locks.
CREATE TABLE kitbag.holds (
    id bigint PRIMARY KEY,
    name text COLLATE "C" UNIQUE,
    -- The advisory lock that the holder's connection has.
    keeper bigint NOT NULL,
    -- When the server that it was taken on had started.
    epoch timestamptz NOT NULL DEFAULT pg_postmaster_start_time(),
    -- When its holder was first found missing after a restart.
    missed timestamptz
);

-- One row, once the vault exists.
CREATE TABLE kitbag.vault (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    key_id bytea NOT NULL
);

CREATE TABLE kitbag.secrets (
    owner text COLLATE "C",
    reference text COLLATE "C",
    version bigint NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (owner, reference)
);
