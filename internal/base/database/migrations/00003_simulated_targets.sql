-- +goose Up

-- 1 for a target that protects nothing, so that a password is enough to approve its requests.
-- A target now says this of itself. Earlier releases knew the two kinds by name.
ALTER TABLE target ADD COLUMN simulated INTEGER NOT NULL DEFAULT 0;
UPDATE target SET simulated = 1 WHERE kind IN ('synthetic', 'asset');
