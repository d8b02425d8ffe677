-- +goose Up

-- 1 if the request was fenced because one of its approvals stopped counting.
-- Earlier releases recorded that only in the request's note.
ALTER TABLE request ADD COLUMN approval_revoked INTEGER NOT NULL DEFAULT 0;
UPDATE request SET approval_revoked = 1
WHERE state = 'FENCED' AND body LIKE '%"note":"An approver was removed, demoted or recovered."%';
