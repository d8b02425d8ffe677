package auth

import (
	"io/fs"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/install/carryover"
)

// backup returns a second rig, on a copy of the database as it is now.
func (r *rig) backup() *rig {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "backup.db")
	r.want(r.db.CopyTo(r.t.Context(), path), nil)
	db, err := database.Open(r.t.Context(), path, database.Schema, r.clock.Now)
	r.want(err, nil)
	r.t.Cleanup(func() { db.Close() })
	copied := *r
	copied.open(db, r.ring)
	return &copied
}

// restoreOver does to a backup what a restore does, and returns the changes that were left out.
func (r *rig) restoreOver(replaced *rig) []carryover.Change {
	ctx := r.t.Context()
	r.t.Helper()
	_, err := replaced.checkpointer.Sign(ctx)
	r.want(err, nil)
	judge, err := carryover.NewJudge(replaced.checkpointer, r.db.Read(ctx), replaced.db.Read(ctx), false)
	r.want(err, nil)
	r.want(r.db.Update(ctx, func(tx *database.Tx) error {
		ResetAfterRestore(tx)
		return r.CarryOver(tx, judge, replaced.db.Read(ctx))
	}), nil)
	return judge.LeftOut
}

func TestARestoreCarriesOverJournaledChangesAndNoInvitation(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	grant, owner := r.signIn()
	r.join(owner, "leaver", Operator)
	r.join(owner, "promoted", Auditor)
	invitation, err := r.Invite(ctx, owner, r.proof(), "accepts-later", Auditor)
	r.want(err, nil)
	restored := r.backup()

	r.clock.Move(time.Minute)
	_, err = r.AcceptInvitation(ctx, invitation, memberProof.Password)
	r.want(err, nil)
	_, err = r.Invite(ctx, owner, r.proof(), "never-accepts", Owner)
	r.want(err, nil)
	r.want(r.RemoveMember(ctx, owner, r.proof(), "leaver"), nil)
	r.want(r.SetRole(ctx, owner, r.proof(), "promoted", Owner), nil)
	passkey, _ := r.addPasskey(owner)

	if leftOut := restored.restoreOver(r); len(leftOut) > 0 {
		t.Errorf("left out: %v", leftOut)
	}
	restored.wantMembers("accepts-later auditor active", "owner owner active", "promoted owner active")
	restored.session(grant, true, ErrSignIn)
	restored.login(Login{Username: "accepts-later", Proof: memberProof}, nil)
	restored.login(Login{Proof: Proof{Password: r.password}}, ErrFailed)
	restored.want(restored.ServeAt(deskOrigin), nil)
	restored.login(Login{Proof: restored.answer(passkey, deskOrigin, Session{}, "")}, nil)
}

func TestARestoreLeavesOutAStatusThatTheJournalDoesNotExplain(t *testing.T) {
	r := newRig(t)
	_, owner := r.signIn()
	r.join(owner, "kept", Auditor)
	restored := r.backup()
	_, err := r.Invite(t.Context(), owner, r.proof(), "forged", Owner)
	r.want(err, nil)
	r.exec(`UPDATE member SET status = 'active' WHERE name = 'forged'`)
	r.exec(`UPDATE member SET status = 'invited' WHERE name = 'kept'`)

	if leftOut := restored.restoreOver(r); len(leftOut) != 2 {
		t.Errorf("left out: %v", leftOut)
	}
	restored.wantMembers("kept auditor active", "owner owner active")
}

func TestTheUpgradeGivesExistingMembersTheirStatus(t *testing.T) {
	t.Parallel()
	const firstMigration = "migrations/00001_schema.sql"
	r := &rig{t: t}
	text, err := fs.ReadFile(database.Schema, firstMigration)
	r.want(err, nil)
	path := filepath.Join(t.TempDir(), "old.db")
	old, err := database.Open(t.Context(), path, fstest.MapFS{firstMigration: {Data: text}}, time.Now)
	r.want(err, nil)
	testkit.Write(t, old, func(tx *database.Tx) {
		tx.Exec(`INSERT INTO member (id, name, role, password) VALUES ('1', 'joined', 'owner', 'a hash'), ('2', 'waiting', 'owner', '')`)
	})
	r.want(old.Close(), nil)

	upgraded, err := database.Open(t.Context(), path, database.Schema, time.Now)
	r.want(err, nil)
	defer upgraded.Close()
	r.Service = NewService(upgraded, nil, nil)
	r.wantMembers("joined owner active", "waiting owner invited")
}
