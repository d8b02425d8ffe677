package auth

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// A rig is an installation with one Owner and a clock that the test moves.
type rig struct {
	*Service
	t            *testing.T
	clock        *testkit.Clock
	others       *fakeCollaborators
	checkpointer journal.Checkpointer
	password     secret.Value // the Owner's
	totpKey      string       // the Owner's, once they have enrolled
}

// cheapCost is the lowest that Argon2 allows.
var cheapCost = hashCost{memoryKiB: 8, passes: 1}

var (
	guess = Proof{Password: secret.New("a guess")}
	// memberProof is the proof of every member whom [rig.join] adds.
	memberProof = Proof{Password: secret.New("a member's own password")}
)

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, clock: new(testkit.Clock)}
	path := filepath.Join(t.TempDir(), "key")
	r.want(keyring.Create(path), nil)
	ring, err := keyring.Load(path)
	r.want(err, nil)
	r.open(testkit.DB(t, r.clock.Now), ring)
	first := r.GeneratePassword()
	r.password = first.Password
	testkit.Write(t, r.db, func(tx *database.Tx) {
		journal.Install(tx, journal.Installation{ID: "installation-1", KeyID: ring.ID()})
		r.checkpointer.Begin(tx, "installation-1", record.Checkpoint{})
		CreateFirstOwner(tx, "owner", first)
	})
	return r
}

func (r *rig) open(db *database.DB, ring *keyring.Ring) {
	r.others = new(fakeCollaborators)
	r.Service = NewService(db, ring, r.others)
	r.hashCost = cheapCost
	r.checkpointer = journal.Checkpointer{DB: db, Key: ring.Evidence(), Anchor: filepath.Join(r.t.TempDir(), "anchor")}
}

func (r *rig) want(got, want error) {
	r.t.Helper()
	if !errors.Is(got, want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) exec(query string, args ...any) {
	testkit.Write(r.t, r.db, func(tx *database.Tx) { tx.Exec(query, args...) })
}

// choosePassword gives the Owner a password that a person might have made up.
func (r *rig) choosePassword() {
	r.password = secret.New("chosen by a person")
	r.exec(`UPDATE member SET password = $1, password_tag = ''`, r.hashPassword(r.password))
}

// proof is the right one for this moment.
func (r *rig) proof() Proof {
	code, _ := totp.GenerateCode(r.totpKey, r.clock.Now())
	return Proof{Password: r.password, OTP: secret.New(code)}
}

func (r *rig) login(l Login, want error) Grant {
	r.t.Helper()
	if l.Username == "" {
		l.Username = "owner"
	}
	g, err := r.Login(r.t.Context(), l)
	r.want(err, want)
	return g
}

func (r *rig) session(g Grant, active bool, want error) Session {
	r.t.Helper()
	s, err := r.Session(r.t.Context(), g.Session, active)
	r.want(err, want)
	return s
}

func (r *rig) signIn() (Grant, Session) {
	r.t.Helper()
	g := r.login(Login{Proof: r.proof()}, nil)
	return g, r.session(g, true, nil)
}

func (r *rig) fresh(s Session, p Proof, want error) Fresh {
	r.t.Helper()
	f, err := r.Reauthenticate(r.t.Context(), s, p, "digest")
	r.want(err, want)
	return f
}

func (r *rig) enrol(s Session) (recovery []secret.Value) {
	r.t.Helper()
	e, err := r.EnrolTOTP(r.t.Context(), s, r.proof())
	r.want(err, nil)
	r.totpKey = e.Secret.Reveal()
	recovery, err = r.ConfirmTOTP(r.t.Context(), s, r.proof().OTP)
	r.want(err, nil)
	return recovery
}

// exhaust fails to sign in until that is throttled.
func (r *rig) exhaust(l Login) {
	r.t.Helper()
	for range 5 {
		r.login(l, ErrFailed)
	}
	r.login(l, ErrThrottled)
}

// join has the Owner invite a member, who accepts and signs in.
func (r *rig) join(owner Session, name string, role Role) Session {
	r.t.Helper()
	token, err := r.Invite(r.t.Context(), owner, r.proof(), name, role)
	r.want(err, nil)
	_, err = r.AcceptInvitation(r.t.Context(), token, memberProof.Password)
	r.want(err, nil)
	return r.session(r.login(Login{Username: name, Proof: memberProof}, nil), true, nil)
}

// wantMembers compares all members with descriptions such as "ana auditor invited".
func (r *rig) wantMembers(want ...string) {
	r.t.Helper()
	members, err := Members(r.db.Read(r.t.Context()))
	r.want(err, nil)
	var got []string
	for _, m := range members {
		got = append(got, fmt.Sprint(m.Name, " ", m.Role, " ", m.Status))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the members are %q, want %q", got, want)
	}
}

// wantLastFailure checks the reason in the journal's newest event.
func (r *rig) wantLastFailure(want failureReason) {
	r.t.Helper()
	events, err := journal.Search(r.db.Read(r.t.Context()), "", database.Page{Limit: 1})
	r.want(err, nil)
	if details := string(events[0].Body.Details); !strings.Contains(details, `"reason":"`+string(want)+`"`) {
		r.t.Fatalf("the newest event is %s %s, want the reason %s", events[0].Body.Kind, details, want)
	}
}

// fakeCollaborators records what it is asked to do.
type fakeCollaborators struct {
	needsTwoApprovals  bool
	announced          []string
	cancelledApprovers []string
	forgottenObservers []string
}

func (f *fakeCollaborators) AnnounceChange(_ *database.Tx, change AccessChange) {
	f.announced = append(f.announced, change.Kind+" "+change.Subject+" by "+change.By)
}

func (f *fakeCollaborators) CancelApprovalsBy(_ *database.Tx, memberID string) {
	f.cancelledApprovers = append(f.cancelledApprovers, memberID)
}

func (f *fakeCollaborators) NeedsTwoApprovals(database.Reader) (bool, error) {
	return f.needsTwoApprovals, nil
}

func (f *fakeCollaborators) ForgetObserver(_ *database.Tx, name string) {
	f.forgottenObservers = append(f.forgottenObservers, name)
}
