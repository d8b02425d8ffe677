-- +goose Up

-- The values that have been seen to work as a target's secret, as keyed hashes.
-- A rotation overwrites a store only if it holds one of these, or nothing.
CREATE TABLE known_secret (
    target      TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (target, fingerprint)
) STRICT;

-- Something that will stop a target's next rotation, and of which the Owner has been told.
CREATE TABLE target_warning (
    target  TEXT NOT NULL,
    subject TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (target, subject)
) STRICT;

-- How often one caller's moves on a request were refused for one reason.
CREATE TABLE refusal (
    request TEXT NOT NULL,
    caller  TEXT NOT NULL,
    code    TEXT NOT NULL,
    times   INTEGER NOT NULL,
    PRIMARY KEY (request, caller, code)
) STRICT;

-- When a claim reached its outcome.
ALTER TABLE request ADD COLUMN ended_at INTEGER NOT NULL DEFAULT 0;

-- When a completed rotation's sessions are due to be swept again; 0 if they are not.
ALTER TABLE request ADD COLUMN sweep_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX request_sweep ON request (sweep_at) WHERE sweep_at <> 0;
