package auth

import (
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

func TestPasswordsAreSaltedArgon2id(t *testing.T) {
	s := NewService(nil, nil, nil)
	password := secret.New("caf\u00e9")
	if hash := s.hashPassword(password); !strings.HasPrefix(hash, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Errorf("a new service does not hash at the recommended cost: %s", hash)
	}
	s.hashCost = cheapCost
	hash := s.hashPassword(password)
	if hash == s.hashPassword(password) {
		t.Error("the hash has no salt")
	}
	if !s.passwordMatches(secret.New("cafe\u0301"), hash) || s.passwordMatches(secret.New("cafe"), hash) {
		t.Error("only the same text should match, however it was typed")
	}
	withoutKey := hash[:strings.LastIndex(hash, "$")+1]
	for _, damaged := range []string{"", withoutKey, strings.Replace(hash, "t=1", "t=0", 1)} {
		if s.passwordMatches(password, damaged) || s.passwordMatches(secret.Value{}, damaged) {
			t.Errorf("a password matched the damaged hash %q", damaged)
		}
	}
}

func TestLogin(t *testing.T) {
	r := newRig(t)
	r.login(Login{Proof: guess}, ErrFailed)
	r.login(Login{}, ErrFailed)
	r.login(Login{Username: "nobody\x00\xff", Proof: r.proof()}, ErrFailed)
	g := r.login(Login{Username: " Owner ", Proof: r.proof()}, nil)
	r.session(Grant{Session: g.Device}, true, ErrSignIn)
	r.want(r.Logout(t.Context(), r.session(g, true, nil)), nil)
	r.session(g, true, ErrSignIn)
}

func TestEachCodeWorksOnce(t *testing.T) {
	r := newRig(t)
	earlier, _ := r.signIn()
	_, s := r.signIn()
	recovery := r.enrol(s)
	r.session(earlier, true, ErrSignIn)
	r.login(Login{Proof: r.proof()}, ErrFailed) // spent on the confirmation
	r.clock.Move(30 * time.Second)
	r.login(Login{Proof: Proof{Password: r.password}}, ErrFailed)
	r.login(Login{Proof: Proof{Password: guess.Password, OTP: r.proof().OTP}}, ErrFailed) // which spends nothing
	if f := r.fresh(s, r.proof(), nil); f.method.name != "password+totp" || f.Assurance() != MultiFactor {
		t.Error(f.method.name)
	}
	r.login(Login{Proof: r.proof()}, ErrFailed)
	r.clock.Move(-30 * time.Second)
	r.fresh(s, r.proof(), ErrFailed)
	r.clock.Move(time.Minute)
	stale := r.proof()
	r.clock.Move(time.Minute)
	r.fresh(s, stale, ErrFailed)

	typed := Proof{Password: r.password, OTP: secret.New(strings.ToLower(strings.ReplaceAll(recovery[0].Reveal(), "-", " ")))}
	if f := r.fresh(s, typed, nil); f.method.name != "password+recovery-code" || f.Assurance() != MultiFactor {
		t.Error(f.method.name)
	}
	r.fresh(s, typed, ErrFailed)
	r.enrol(s)
	r.fresh(s, Proof{Password: r.password, OTP: recovery[1]}, ErrFailed)
}

func TestEnrolmentNeedsTheProofAndItsOwnSession(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	_, s := r.signIn()
	_, other := r.signIn()
	e, err := r.EnrolTOTP(ctx, s, guess)
	r.want(err, ErrFailed)
	if !e.Secret.IsZero() {
		t.Error("a refusal came with a secret")
	}
	e, err = r.EnrolTOTP(ctx, s, r.proof())
	r.want(err, nil)
	r.totpKey = e.Secret.Reveal()
	_, err = r.ConfirmTOTP(ctx, other, r.proof().OTP)
	r.want(err, ErrNoEnrolment)
	_, err = r.ConfirmTOTP(ctx, s, secret.New("12345"))
	r.want(err, ErrFailed)
	r.fresh(s, Proof{Password: r.password}, nil) // not in force yet
}

func TestSessionsExpire(t *testing.T) {
	r := newRig(t)
	busy, _ := r.signIn()
	watching, _ := r.signIn()
	r.clock.Move(20 * time.Minute)
	r.session(busy, true, nil)
	r.session(watching, false, nil)
	r.clock.Move(10 * time.Minute)
	r.session(watching, true, ErrSignIn)
	r.clock.Move(-10 * time.Minute)
	r.session(watching, true, ErrSignIn)
	for range 34 {
		r.clock.Move(20 * time.Minute)
		r.session(busy, true, nil)
	}
	r.clock.Move(20 * time.Minute) // twelve hours in all
	r.session(busy, true, ErrSignIn)
	g, _ := r.signIn()
	r.clock.Move(-24 * time.Hour)
	r.session(g, true, ErrSignIn)
}

func TestFreshIsForOneDigestOneMinuteAndALiveOwner(t *testing.T) {
	r := newRig(t)
	approves := func(f Fresh, digest string, want error) {
		t.Helper()
		r.want(r.db.Update(t.Context(), func(tx *database.Tx) error { _, err := f.Approval(tx, digest); return err }), want)
	}
	_, s := r.signIn()
	approves(Fresh{}, "", ErrSignIn)
	r.fresh(Session{}, r.proof(), ErrSignIn)
	approves(r.fresh(s, guess, ErrFailed), "digest", ErrSignIn)
	f := r.fresh(s, r.proof(), nil)
	if f.Assurance() != SingleFactor || (Fresh{}).Assurance() != NoAssurance {
		t.Errorf("a password has the assurance %d, and the zero Fresh %d", f.Assurance(), Fresh{}.Assurance())
	}
	approves(f, "another", ErrFailed)
	for _, jump := range []time.Duration{61 * time.Second, -61 * time.Second} {
		r.clock.Move(jump)
		approves(f, "digest", ErrFailed)
		r.clock.Move(-jump)
	}
	approves(f, "digest", nil)
	r.exec(`UPDATE member SET role = 'operator'`)
	approves(f, "digest", ErrRole)
	r.want(r.Logout(t.Context(), s), nil)
	approves(f, "digest", ErrSignIn)
}

func TestNobodyAndTokensHoldNoMembersRight(t *testing.T) {
	r, token := newRig(t), secret.Token()
	r.signIn()
	testkit.Write(t, r.db, func(tx *database.Tx) { AddToken(tx, Observer, "local", token) })
	read := r.db.Read(t.Context())
	for right := Read; right < Witness; right++ {
		_, err := Session{}.Authorize(read, right)
		r.want(err, ErrSignIn)
		_, err = Bearer(token).Authorize(read, right)
		r.want(err, web.ErrToken)
	}
	_, err := Bearer(token).Authorize(read, Witness)
	r.want(err, nil)
	_, err = Bearer(secret.Value{}).Authorize(read, Witness)
	r.want(err, web.ErrToken)
}

func TestAChangeOfFactorsSeesTheMemberAsTheyAreNow(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	grant, before := r.signIn()
	r.want(r.RemovePasskeys(ctx, before, r.proof()), ErrNoEnrolment)
	codes := r.enrol(before)
	r.want(r.RemovePasskeys(ctx, before, Proof{Password: r.password, OTP: codes[0]}), nil)
	_, err := r.RenewRecoveryCodes(ctx, before, Proof{Password: r.password, OTP: codes[1]})
	r.want(err, nil)

	after := r.session(grant, true, nil)
	r.exec(`UPDATE member SET totp = ''`)
	r.want(r.RemovePasskeys(ctx, after, Proof{Password: r.password}), ErrNoEnrolment)
	_, err = r.RenewRecoveryCodes(ctx, after, Proof{Password: r.password})
	r.want(err, ErrNoEnrolment)
}
