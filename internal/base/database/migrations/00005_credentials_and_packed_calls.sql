-- +goose Up

-- A decoy's credentials, all of which lead to the same incident. No secret is stored.
CREATE TABLE credential (
    lookup   TEXT PRIMARY KEY, -- a public id, such as a token's hash or a user name
    decoy    TEXT NOT NULL,
    kind     TEXT NOT NULL,
    verifier TEXT NOT NULL     -- what a proof is checked against, if the lookup id alone proves nothing
) STRICT;
INSERT INTO credential (lookup, decoy, kind, verifier) SELECT token_hash, id, kind, '' FROM decoy;

-- SQLite cannot drop a unique column, so the table is made again.
CREATE TABLE new_decoy (
    id         TEXT PRIMARY KEY,
    sequence   INTEGER NOT NULL UNIQUE, -- of the event that made it; orders lists
    name       TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    theme      TEXT NOT NULL,    -- this and the world's columns are '' for a kind that has no world
    guards     TEXT NOT NULL,
    labels     TEXT NOT NULL,
    on_connect INTEGER NOT NULL, -- 1 if a mere connection alerts
    pack       TEXT NOT NULL,
    world_id   TEXT NOT NULL,
    epoch      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL DEFAULT 0,
    calls      INTEGER NOT NULL DEFAULT 0, -- outside any incident
    dropped    INTEGER NOT NULL DEFAULT 0, -- those of the calls that are not stored
    last_at    INTEGER NOT NULL DEFAULT 0, -- of the last of the calls that was no test
    told_at    INTEGER NOT NULL DEFAULT 0, -- of the last alert about a mere connection
    revision   INTEGER NOT NULL DEFAULT 0,
    head       TEXT NOT NULL DEFAULT '',   -- a digest of its last change
    incident   TEXT NOT NULL DEFAULT '',   -- the open one
    incidents  INTEGER NOT NULL DEFAULT 0  -- how many it has had
) STRICT;
INSERT INTO new_decoy (id, sequence, name, kind, theme, guards, labels, on_connect, pack, world_id, epoch,
        created_at, revoked_at, calls, dropped, last_at, told_at, revision, head, incident, incidents)
    SELECT id, sequence, name, kind, theme, guards, labels, on_connect, pack, world_id, epoch,
        created_at, revoked_at, calls, dropped, last_at, told_at, revision, head, incident,
        (SELECT count(*) FROM incident WHERE incident.decoy = decoy.id)
    FROM decoy;
DROP TABLE decoy;
ALTER TABLE new_decoy RENAME TO decoy;
DROP INDEX incident_decoy;

-- A call is stored in these two columns, with an empty body. They are NULL for every other
-- entry, and for the calls that were stored as JSON before the columns existed.
ALTER TABLE entry ADD COLUMN call_id BLOB;
ALTER TABLE entry ADD COLUMN packed BLOB;
CREATE UNIQUE INDEX entry_call ON entry (call_id) WHERE call_id IS NOT NULL;
