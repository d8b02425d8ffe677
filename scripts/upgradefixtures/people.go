package main

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/test/fixture"
)

// addPeople gives the Owner both kinds of second factor, and adds an operator who has a
// one-time code and an auditor who has only a password.
func (in *installation) addPeople() {
	in.facts.People = []fixture.Person{
		{Username: in.server.Owner.Username, Password: in.server.Owner.Password},
		{Username: "operator", Password: "made-up operator password"},
		{Username: "auditor", Password: "made-up auditor password"},
	}
	in.owner = &in.facts.People[0]
	in.desk = in.server.SignIn(in.owner)
	enrolTOTP(in, in.desk, in.owner)
	in.enrolPasskey()

	operator, auditor := &in.facts.People[1], &in.facts.People[2]
	in.invite(operator, "operator")
	enrolTOTP(in, in.server.SignIn(operator), operator)
	in.invite(auditor, "auditor")
}

func enrolTOTP(t fixture.T, desk *fixture.Desk, p *fixture.Person) {
	var enrolment struct {
		Secret string `json:"secret"`
	}
	desk.Post("/account/totp", desk.Proof(p, ""), &enrolment)
	p.TOTPSecret = enrolment.Secret
	var confirmation struct {
		Codes []string `json:"recoveryCodes"`
	}
	desk.Post("/account/totp/confirm", fixture.Object{"otp": p.OneTimeCode(t, time.Now())}, &confirmation)
	p.RecoveryCodes = confirmation.Codes
}

func (in *installation) enrolPasskey() {
	var options jsontext.Value
	in.desk.Post("/account/passkeys", in.owner.RecoveryProof(), &options)
	passkey, credential, err := testkit.NewPasskey(in.desk.Origin, options)
	fixture.Check(in, "make a passkey", err)
	in.desk.Post("/account/passkeys/confirm", fixture.Object{"credential": credential}, nil)
	in.owner.Passkey = passkey
}

func (in *installation) invite(p *fixture.Person, role string) {
	token := in.requestToken("/members", fixture.Object{"username": p.Username, "role": role})
	in.server.Desk().Post("/invitations/accept", fixture.Object{"token": token, "password": p.Password}, nil)
}

func (in *installation) issueTokens() {
	in.facts.AssistantToken = in.requestToken("/tokens", fixture.Object{"name": "triage", "kind": "assistant"})
	in.facts.ObserverToken = in.requestToken("/tokens", fixture.Object{"name": "offsite", "kind": "observer"})
}

// requestToken posts with the Owner's fresh proof, and returns the token in the reply.
func (in *installation) requestToken(path string, body fixture.Object) string {
	var reply struct {
		Token string `json:"token"`
	}
	in.desk.Post(path, fixture.With(in.desk.Proof(in.owner, ""), body), &reply)
	return reply.Token
}
