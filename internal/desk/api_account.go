package desk

import (
	"bytes"
	"encoding/base64"
	"image/png"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pquerna/otp"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/secret"
)

const deviceSeconds = 365 * 24 * 60 * 60

type loginBody struct {
	Username string `json:"username"`
	auth.Proof
}

func (d *Desk) login(c *call, in loginBody) (auth.Member, error) {
	source, _ := d.Site.Source(c.Request)
	grant, err := d.People.Login(c.ctx(),
		auth.Login{Username: in.Username, Proof: in.Proof, Source: source, Device: d.cookie(c.Request, "device")})
	if err == nil {
		d.setCookie(c.w, "session", grant.Session, 0)
		d.setCookie(c.w, "device", grant.Device, deviceSeconds)
	}
	return grant.Member, err
}

func (d *Desk) logout(c *call, _ none) (none, error) {
	d.setCookie(c.w, "session", secret.Value{}, -1)
	return none{}, d.People.Logout(c.ctx(), c.session)
}

func (*Desk) account(c *call) (auth.Member, error) { return c.session.Member(), nil }

type enrolment struct {
	Secret string `json:"secret"`
	URI    string `json:"uri"`
	QR     string `json:"qr"` // the URI as an image, in a data URL
}

func (d *Desk) enrolTOTP(c *call, in auth.Proof) (enrolment, error) {
	e, err := d.People.EnrolTOTP(c.ctx(), c.session, in)
	if err != nil {
		return enrolment{}, err
	}
	key, err := otp.NewKeyFromURL(e.URI.Reveal())
	if err != nil {
		return enrolment{}, err
	}
	code, err := key.Image(220, 220)
	if err != nil {
		return enrolment{}, err
	}
	var image bytes.Buffer
	err = png.Encode(&image, code)
	return enrolment{e.Secret.Reveal(), e.URI.Reveal(), "data:image/png;base64," + base64.StdEncoding.EncodeToString(image.Bytes())}, err
}

type codeBody struct {
	OTP secret.Value `json:"otp"`
}

type recoveryCodes struct {
	Codes []string `json:"recoveryCodes"`
}

func revealCodes(codes []secret.Value, err error) (recoveryCodes, error) {
	var out recoveryCodes
	for _, code := range codes {
		out.Codes = append(out.Codes, code.Reveal())
	}
	return out, err
}

func (d *Desk) confirmTOTP(c *call, in codeBody) (recoveryCodes, error) {
	return revealCodes(d.People.ConfirmTOTP(c.ctx(), c.session, in.OTP))
}

func (d *Desk) renewCodes(c *call, in auth.Proof) (recoveryCodes, error) {
	return revealCodes(d.People.RenewRecoveryCodes(c.ctx(), c.session, in))
}

type passwordBody struct {
	auth.Proof
	NewPassword secret.Value `json:"newPassword"`
}

func (d *Desk) changePassword(c *call, in passwordBody) (none, error) {
	return none{}, d.People.ChangePassword(c.ctx(), c.session, in.Proof, in.NewPassword)
}

type challengeBody struct {
	ManifestDigest string `json:"manifestDigest"`
}

func (d *Desk) challenge(c *call, in challengeBody) (auth.Challenge, error) {
	return d.People.Challenge(c.session, in.ManifestDigest)
}

func (d *Desk) beginPasskey(c *call, in auth.Proof) (jsontext.Value, error) {
	return d.People.BeginPasskey(c.ctx(), c.session, in)
}

type passkeyBody struct {
	Credential jsontext.Value `json:"credential"`
}

func (d *Desk) addPasskey(c *call, in passkeyBody) (recoveryCodes, error) {
	return revealCodes(d.People.AddPasskey(c.ctx(), c.session, in.Credential))
}

func (d *Desk) removePasskeys(c *call, in auth.Proof) (none, error) {
	return none{}, d.People.RemovePasskeys(c.ctx(), c.session, in)
}
