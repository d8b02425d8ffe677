-- +goose Up

-- 'invited' until the member accepts their invitation, and then 'active'.
-- Earlier releases marked an invited member by an empty password.
ALTER TABLE member ADD COLUMN status TEXT NOT NULL DEFAULT 'active';
UPDATE member SET status = 'invited' WHERE password = '';
