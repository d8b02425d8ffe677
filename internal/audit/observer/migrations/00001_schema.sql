-- +goose Up

CREATE TABLE progress (
    id     INTEGER PRIMARY KEY,
    report TEXT NOT NULL
) STRICT;

-- Each world as the Observer itself computed it.
CREATE TABLE world (
    id       TEXT PRIMARY KEY,
    pack     TEXT NOT NULL,
    snapshot TEXT NOT NULL
) STRICT;
