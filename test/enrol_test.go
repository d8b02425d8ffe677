package test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

const (
	madeUpTargetOnly = "targets: [{name: practice, kind: synthetic}]\n"
	// The program is never asked to rotate anything: these tests need only that the target is real.
	oneRealTarget = "targets: [{name: orders-db, kind: exec, command: ['false'], store: {kind: file, path: password}}]\n"
	enrolHeading  = "<h1>Set up a second factor</h1>"
)

func TestWhoMustEnrolBeforeAnyPage(t *testing.T) {
	t.Parallel()
	s := serve(t, madeUpTargetOnly)
	asked := func(o *drive.Owner, want bool, who string) {
		t.Helper()
		for _, path := range []string{"/", "/account", "/members", "/requests/none", "/journal?q=x"} {
			if got := strings.Contains(s.page(o, path), enrolHeading); got != want {
				t.Errorf("%s is asked to enrol at %s: %t", who, path, got)
			}
		}
	}
	o := s.owner()
	asked(o, false, "an Owner of made-up targets")
	second := s.member(o, "second", "operator", "")

	s.reconfigure(madeUpTargetOnly, oneRealTarget)
	o.URL, second.URL = s.signedOut().URL, s.signedOut().URL // the same sessions, at the new port
	asked(o, true, "an Owner who was signed in when a real target was added")
	asked(second, false, "an operator")
	must(o.Targets(t.Context()))(t) // a program that signs in with a password goes on working

	d := enrol(t, o, s.password)
	asked(o, false, "an Owner with a second factor")
	check(t, postForm(t, o, "/members/second/role", form{"role": "owner", "password": s.password, "otp": d.otp()}))
	asked(second, true, "a member who was made an Owner")

	s.password = parsed[form](t, s.cli("user", "recover", "owner", "--json").Want(t, 0).Stdout)["password"]
	asked(s.owner(), true, "a recovered Owner")
}

func TestEnrollingAtTheFirstSignIn(t *testing.T) {
	t.Parallel()
	page, s := testkit.Browser(t), serve(t, oneRealTarget)
	s.signIn(page, s.Owner.URL+"journal?q=totp_enrolled")
	page.WaitText("the rotation of a real credential: orders-db")
	checkPage(t, page, "enrol")
	page.Fill("Password", s.password)
	page.Click("Use an authenticator app")
	page.WaitText("Or type this secret")
	checkPage(t, page, "enrol-app")
	seed := regexp.MustCompile(`[A-Z2-7]{32}`).FindString(page.Text())
	page.Fill("Code from the app", "1")
	page.Click("Turn it on")
	page.WaitText("That code is not right")
	page.Fill("Code from the app", must(totp.GenerateCode(seed, time.Now()))(t))
	page.Click("Turn it on")
	page.WaitText("Save your recovery codes")
	recoveryCode := regexp.MustCompile(`(?:[A-Z2-7]{4}-){3}[A-Z2-7]{4}`)
	codes := recoveryCode.FindAllString(page.Text(), -1)
	checkPage(t, page, "enrol-codes")

	// By now the server would show the journal. The codes must outlast the page's own refreshes.
	refreshes := func() (n int) {
		page.Eval(`performance.getEntriesByName(location.href, "resource").length`, &n)
		return n
	}
	before := refreshes()
	testkit.Eventually(t, "two refreshes", func() bool { return refreshes() >= before+2 })
	if shown := recoveryCode.FindAllString(page.Text(), -1); len(codes) != 10 || !slices.Equal(shown, codes) {
		t.Fatalf("the page showed %d codes, and now shows %d", len(codes), len(shown))
	}
	page.Click("I have saved these codes.")
	page.Click("Continue")
	page.WaitText("TOTP enrolled by owner")
	if strings.Contains(page.Text(), "Login succeeded") {
		t.Error("the search that was asked for was lost")
	}
	check(t, s.signedOut().Login(t.Context(), drive.Credentials{Username: "owner", Password: s.password, OTP: codes[0]}))

	page.VirtualPasskey() // the other kind of factor can be added later
	page.Open(s.Owner.URL + "account")
	page.Click("New passkey")
	page.Eval(fmt.Sprintf(`{ const fields = document.querySelector("#add-passkey form").elements;
		fields.password.value = %q; fields.otp.value = %q }`, s.password, codes[1]), new(string))
	page.Click("Add passkey")
	page.WaitText("1 passkey")
}

func TestAnOpenPageAsksANewOwnerToEnrol(t *testing.T) {
	t.Parallel()
	page := testkit.Browser(t)
	s, d := serveWithApprover(t, oneRealTarget+"publicUrl: {owner: 'https://dungeonq:4196'}")
	s.member(d.Owner, "second", "operator", d.otp())
	s.Owner.Username, s.password = "second", chosenPassword
	s.signIn(page, s.Owner.URL+"account")
	page.WaitText("Passkeys are off")
	checkPage(t, page, "account-without-passkeys")

	check(t, postForm(t, d.Owner, "/members/second/role", form{"role": "owner", "password": d.password, "otp": d.otp()}))
	page.WaitText("Set up a second factor")
	if text := page.Text(); strings.Contains(text, "Use a passkey") || strings.Contains(text, "Incidents") {
		t.Errorf("the page offers what cannot work: %s", text)
	}
	checkPage(t, page, "enrol-without-passkeys")
}
