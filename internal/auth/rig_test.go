package auth

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

// A rig is an installation with one Owner and a clock that the test moves.
type rig struct {
	*People
	t        *testing.T
	clock    testkit.Clock
	password secret.Value
	totpKey  string
}

var guess = Proof{Password: secret.New("a guess")}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r, path := &rig{t: t}, filepath.Join(t.TempDir(), "key")
	r.want(keys.Create(path), nil)
	ring, err := keys.Load(path)
	r.want(err, nil)
	r.People = NewPeople(testkit.DB(t, r.clock.Now), ring)
	g := r.Generate()
	r.password = g.Password
	testkit.Write(t, r.db, func(tx *store.Tx) {
		journal.Install(tx, journal.Installation{ID: "installation-1"})
		Found(tx, "owner", g)
	})
	return r
}

func (r *rig) want(got, want error) {
	r.t.Helper()
	if !errors.Is(got, want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) exec(query string, args ...any) {
	testkit.Write(r.t, r.db, func(tx *store.Tx) { tx.Exec(query, args...) })
}

// choosePassword gives the Owner a password that a person might have made up.
func (r *rig) choosePassword() {
	r.password = secret.New("chosen by a person")
	r.exec(`UPDATE member SET password = $1, password_tag = ''`, hashPassword(r.password))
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
