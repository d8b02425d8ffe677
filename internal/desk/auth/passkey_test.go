package auth

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

const deskOrigin = "https://desk.example.com"

func (r *rig) addPasskey(session Session) (passkey *testkit.Passkey, recoveryCodes []secret.Value) {
	r.t.Helper()
	r.want(r.ServeAt(deskOrigin), nil)
	options, err := r.BeginPasskey(r.t.Context(), session, r.proof())
	r.want(err, nil)
	passkey, response, err := testkit.NewPasskey(deskOrigin, options)
	r.want(err, nil)
	recoveryCodes, err = r.AddPasskey(r.t.Context(), session, response)
	r.want(err, nil)
	return passkey, recoveryCodes
}

// answer asks for a challenge, and has the passkey answer it on a page of this origin.
func (r *rig) answer(passkey *testkit.Passkey, origin string, session Session, digest string) Proof {
	r.t.Helper()
	challenge, err := r.NewChallenge(session, digest)
	r.want(err, nil)
	answer, err := passkey.Answer(origin, canon.JSON(challenge))
	r.want(err, nil)
	return Proof{Passkey: answer}
}

func TestAPasskeyAnswersOneChallengeForOnePurpose(t *testing.T) {
	r := newRig(t)
	_, session := r.signIn()
	passkey, recoveryCodes := r.addPasskey(session)
	if len(recoveryCodes) != recoveryCodeCount {
		t.Errorf("a first passkey came with %d recovery codes", len(recoveryCodes))
	}
	r.login(Login{Proof: Proof{Password: r.password}}, ErrFailed)
	other := r.session(r.login(Login{Proof: r.answer(passkey, deskOrigin, Session{}, "")}, nil), true, nil)

	valid := r.answer(passkey, deskOrigin, session, "digest")
	if fresh := r.fresh(session, valid, nil); fresh.method.name != "passkey" || fresh.Assurance() != MultiFactor {
		t.Errorf("the method is %+v", fresh.method)
	}
	refused := func(proof Proof, reason failureReason) {
		t.Helper()
		r.fresh(session, proof, ErrFailed)
		r.wantLastFailure(reason)
	}
	refused(valid, challengeAlreadyUsed)
	refused(r.answer(passkey, deskOrigin, session, "another digest"), wrongChallenge)
	refused(r.answer(passkey, deskOrigin, other, "digest"), wrongChallenge)
	refused(r.answer(passkey, "https://other.example.com", session, "digest"), wrongOrigin)
	refused(Proof{Passkey: jsontext.Value(`{}`)}, invalidPasskey)
	for _, jump := range []time.Duration{challengeLife, -2 * challengeLife} {
		late := r.answer(passkey, deskOrigin, session, "digest")
		r.clock.Move(jump)
		refused(late, challengeExpired)
	}
	passkey.SignCount = 0
	refused(r.answer(passkey, deskOrigin, session, "digest"), passkeyMayBeCloned)
}

func TestAPasskeyCannotBeAddedWithAChallengeThatNeededNoProof(t *testing.T) {
	r := newRig(t)
	_, session := r.signIn()
	r.want(r.ServeAt(deskOrigin), nil)
	challenge, err := r.NewChallenge(session, "")
	r.want(err, nil)
	options := fmt.Sprintf(`{"challenge":%q,"rp":{"id":%q}}`, challenge.Challenge, challenge.RPID)
	_, response, err := testkit.NewPasskey(deskOrigin, []byte(options))
	r.want(err, nil)
	_, err = r.AddPasskey(t.Context(), session, response)
	r.want(err, ErrFailed)
	r.wantLastFailure(wrongChallenge)
}

func TestWherePasskeysWork(t *testing.T) {
	for _, c := range []struct{ origin, requestHost, wantExplanation string }{
		{deskOrigin, "10.0.0.1", ""},
		{"https://127.0.0.1:4196", "localhost", ""},
		{"https://127.0.0.1:4196", "127.0.0.1", "open the desk at https://localhost:4196"},
		{"https://192.0.2.1", "192.0.2.1", "the IP address 192.0.2.1"},
		{"https://desk", "desk", "has no dot"},
	} {
		s := NewService(nil, nil, nil)
		if err := s.ServeAt(c.origin); err != nil {
			t.Fatal(err)
		}
		got := s.WhyNoPasskeys(c.requestHost)
		if !strings.Contains(got, c.wantExplanation) || (got == "") != (c.wantExplanation == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
