-- +goose Up

-- Times are epoch milliseconds; 0 and '' mean "not yet" and "none".

CREATE TABLE installation (
    id      TEXT PRIMARY KEY,
    profile TEXT NOT NULL,
    key_id  TEXT NOT NULL
) STRICT;

-- The log: journal events, world events and calls, in commit order.
CREATE TABLE entry (
    position INTEGER PRIMARY KEY, -- from 0, without gaps
    stream   TEXT NOT NULL,
    scope    TEXT NOT NULL,       -- an incident, a decoy outside any incident, or ''
    body     TEXT NOT NULL,       -- canonical JSON
    private  TEXT NOT NULL        -- a call's salt and arguments
) STRICT;
CREATE INDEX entry_scope ON entry (scope, position);

-- Where each link of the journal's hash chain stands in the log.
CREATE TABLE event (
    sequence INTEGER PRIMARY KEY,
    position INTEGER NOT NULL,
    scope    TEXT NOT NULL,
    digest   TEXT NOT NULL
) STRICT;
CREATE INDEX event_scope ON event (scope, sequence);

-- The log's RFC 6962 tree, and the one latest signed checkpoint over it.
CREATE TABLE tile (
    level  INTEGER NOT NULL,
    n      INTEGER NOT NULL,
    hashes BLOB NOT NULL,
    PRIMARY KEY (level, n)
) STRICT;

CREATE TABLE checkpoint (
    size INTEGER NOT NULL,
    note TEXT NOT NULL
) STRICT;

CREATE TABLE pack (
    digest TEXT PRIMARY KEY,
    body   TEXT NOT NULL
) STRICT;

CREATE TABLE decoy (
    id         TEXT PRIMARY KEY,
    sequence   INTEGER NOT NULL UNIQUE, -- of the event that made it; orders lists
    name       TEXT NOT NULL UNIQUE,
    token_hash TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    theme      TEXT NOT NULL, -- this and the world's columns are '' for a kind that has no world
    guards     TEXT NOT NULL,
    labels     TEXT NOT NULL,
    on_connect INTEGER NOT NULL, -- 1 if a mere connection alerts
    pack       TEXT NOT NULL,
    world_id   TEXT NOT NULL,
    epoch      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL DEFAULT 0,
    calls      INTEGER NOT NULL DEFAULT 0, -- outside any incident
    dropped    INTEGER NOT NULL DEFAULT 0,
    last_at    INTEGER NOT NULL DEFAULT 0,
    told_at    INTEGER NOT NULL DEFAULT 0,
    revision   INTEGER NOT NULL DEFAULT 0,
    head       TEXT NOT NULL DEFAULT '', -- the digest of its last world event
    incident   TEXT NOT NULL DEFAULT ''  -- the open one
) STRICT;

-- One accepted command: where its event is, and the state that it left.
CREATE TABLE step (
    position       INTEGER PRIMARY KEY,
    decoy          TEXT NOT NULL,
    revision       INTEGER NOT NULL,
    request_id     TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    snapshot       TEXT NOT NULL,
    UNIQUE (decoy, request_id)
) STRICT;

CREATE TABLE incident (
    id              TEXT PRIMARY KEY,
    sequence        INTEGER NOT NULL UNIQUE,
    decoy           TEXT NOT NULL,
    opened_at       INTEGER NOT NULL,
    last_at         INTEGER NOT NULL,
    calls           INTEGER NOT NULL DEFAULT 0,
    dropped         INTEGER NOT NULL DEFAULT 0, -- calls that are counted but not stored
    sources         INTEGER NOT NULL DEFAULT 1,
    last_source     TEXT NOT NULL,
    told_at         INTEGER NOT NULL,
    told_calls      INTEGER NOT NULL DEFAULT 0,
    updates         INTEGER NOT NULL DEFAULT 0,
    news            INTEGER NOT NULL DEFAULT 0,
    due_at          INTEGER NOT NULL,           -- of its next alert
    acknowledged_by TEXT NOT NULL DEFAULT '',
    closed_by       TEXT NOT NULL DEFAULT '',
    closed_at       INTEGER NOT NULL DEFAULT 0,
    verdict         TEXT NOT NULL DEFAULT 'UNDETERMINED',
    note            TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX incident_decoy ON incident (decoy);
CREATE INDEX incident_open ON incident (sequence) WHERE closed_at = 0;
CREATE INDEX incident_due ON incident (due_at) WHERE closed_at = 0;

CREATE TABLE source (
    incident TEXT NOT NULL,
    address  TEXT NOT NULL,
    first_at INTEGER NOT NULL,
    PRIMARY KEY (incident, address)
) STRICT;

CREATE TABLE mute (
    decoy    TEXT NOT NULL,
    source   TEXT NOT NULL,
    until    INTEGER NOT NULL,
    muted_by TEXT NOT NULL,
    note     TEXT NOT NULL,
    PRIMARY KEY (decoy, source)
) STRICT;

CREATE TABLE theme (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE setting (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE channel (
    name    TEXT PRIMARY KEY,
    kind    TEXT NOT NULL,
    problem TEXT NOT NULL DEFAULT '' -- of its last attempt
) STRICT;

CREATE TABLE alert (
    id       TEXT NOT NULL,
    channel  TEXT NOT NULL,
    sequence INTEGER NOT NULL, -- of the event that it tells of
    incident TEXT NOT NULL,
    message  TEXT NOT NULL,
    state    TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at   INTEGER NOT NULL,
    set_at   INTEGER NOT NULL, -- the clock when due_at was chosen
    receipt  TEXT NOT NULL DEFAULT '',
    problem  TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (id, channel)
) STRICT;
CREATE INDEX alert_due ON alert (channel, due_at) WHERE state = 'PENDING';
CREATE INDEX alert_failed ON alert (set_at) WHERE state = 'FAILED';
CREATE INDEX alert_incident ON alert (incident, sequence);
CREATE INDEX alert_sequence ON alert (sequence);

CREATE TABLE target (
    name          TEXT PRIMARY KEY,
    kind          TEXT NOT NULL,
    effect        TEXT NOT NULL,
    config_digest TEXT NOT NULL, -- '' once it has left the configuration
    approvals     INTEGER NOT NULL,
    generation    INTEGER NOT NULL DEFAULT 0,
    standing      TEXT NOT NULL,
    fingerprint   TEXT NOT NULL DEFAULT '',  -- keyed, of the secret at this generation
    doubted       INTEGER NOT NULL DEFAULT 0 -- 1 from a restore until it has been read back
) STRICT;

CREATE TABLE request (
    id           TEXT PRIMARY KEY,
    sequence     INTEGER NOT NULL UNIQUE,
    incident     TEXT NOT NULL,
    target       TEXT NOT NULL,
    state        TEXT NOT NULL,
    requested_by TEXT NOT NULL,
    expires_at   INTEGER NOT NULL,
    body         TEXT NOT NULL,             -- the request as the API shows it
    reminded     INTEGER NOT NULL DEFAULT 0, -- the expiry of the manifest whose approval was last called unapplied
    revived      TEXT NOT NULL DEFAULT '',  -- where the secret that it replaced is accepted again
    lease        TEXT NOT NULL DEFAULT '',  -- who may carry out the claim
    leased_until INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX request_incident ON request (incident, sequence);
CREATE INDEX request_state ON request (state, target);
CREATE UNIQUE INDEX request_one_claim ON request (target) WHERE state IN ('CLAIMED', 'UNKNOWN');

-- What a claim must remember across a crash.
CREATE TABLE memory (
    request TEXT NOT NULL,
    step    TEXT NOT NULL,
    sealed  TEXT NOT NULL,
    PRIMARY KEY (request, step)
) STRICT;

CREATE TABLE member (
    id           TEXT PRIMARY KEY,
    name         TEXT NOT NULL UNIQUE,
    role         TEXT NOT NULL,
    password     TEXT NOT NULL,            -- Argon2id
    password_tag TEXT NOT NULL DEFAULT '', -- keyed hash of a password that we generated
    totp         TEXT NOT NULL DEFAULT '', -- sealed
    totp_pending TEXT NOT NULL DEFAULT '', -- sealed, until a code confirms it
    totp_step    INTEGER NOT NULL DEFAULT 0,
    invitation   TEXT NOT NULL DEFAULT '', -- its hash, until it is accepted
    invited_by   TEXT NOT NULL DEFAULT '',
    invited_at   INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE passkey (
    member TEXT NOT NULL,
    id     TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (member, id)
) STRICT;

-- Passkey challenges that have been used.
CREATE TABLE challenge (
    value      TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT;

-- A change of Owners that waits for a second Owner.
CREATE TABLE motion (
    member   TEXT PRIMARY KEY,
    role     TEXT NOT NULL,
    moved_by TEXT NOT NULL,
    moved_at INTEGER NOT NULL
) STRICT;

CREATE TABLE recovery_code (
    member TEXT NOT NULL,
    hash   TEXT NOT NULL,
    PRIMARY KEY (member, hash)
) STRICT;

CREATE TABLE session (
    hash       TEXT PRIMARY KEY,
    member     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    seen_at    INTEGER NOT NULL
) STRICT;

CREATE TABLE throttle (
    bucket   TEXT PRIMARY KEY,
    attempts INTEGER NOT NULL,
    last_at  INTEGER NOT NULL
) STRICT;

-- A program with a token of its own.
CREATE TABLE agent (
    name       TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    issued_by  TEXT NOT NULL DEFAULT '' -- the member who saw it
) STRICT;

-- What each Observer last said.
CREATE TABLE observer (
    name     TEXT PRIMARY KEY,
    seen_at  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    report   TEXT NOT NULL
) STRICT;

-- A synthetic origin's state, where replicas share one.
CREATE TABLE origin (
    name   TEXT PRIMARY KEY,
    sealed TEXT NOT NULL
) STRICT;
