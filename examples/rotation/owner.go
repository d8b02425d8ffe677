package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

// An owner does through the Owner API what a person would do on the desk.
// In real use no program should hold both of these secrets: the approval is meant to come from a person.
type owner struct {
	api        *drive.Owner
	password   string
	totpSecret string
}

// enrolOwner signs in as the first Owner, and sets up the second factor that approving a real rotation needs.
func enrolOwner(ctx context.Context, server *drive.Process) (*owner, error) {
	api, err := drive.NewOwner(server.Owner)
	if err != nil {
		return nil, err
	}
	password := server.Owner.Password
	if err := api.Login(ctx, drive.Credentials{Username: server.Owner.Username, Password: password}); err != nil {
		return nil, fmt.Errorf("sign in: %w", err)
	}
	enrolment, err := drive.Post[map[string]string](ctx, api.Client, "/account/totp", map[string]string{"password": password})
	if err != nil {
		return nil, fmt.Errorf("get the authenticator's secret: %w", err)
	}
	code, err := totp.GenerateCode(enrolment["secret"], time.Now())
	if err != nil {
		return nil, err
	}
	if err := api.Do(ctx, http.MethodPost, "/account/totp/confirm", map[string]string{"otp": code}, nil); err != nil {
		return nil, fmt.Errorf("confirm the authenticator: %w", err)
	}
	return &owner{api: api, password: password, totpSecret: enrolment["secret"]}, nil
}

func (o *owner) newestRequest(ctx context.Context) (record.Request, error) {
	requests, err := o.api.Requests(ctx)
	if err != nil {
		return record.Request{}, err
	}
	if len(requests) == 0 {
		return record.Request{}, errors.New("no rotation has been requested")
	}
	return requests[0], nil
}

// approveAndApply approves exactly the manifest that the request shows, and then has it carried out.
func (o *owner) approveAndApply(ctx context.Context, request record.Request) (record.Request, error) {
	// Each code works once, and enrolling used the current one. The server also accepts the next.
	code, err := totp.GenerateCode(o.totpSecret, time.Now().Add(30*time.Second))
	if err != nil {
		return record.Request{}, err
	}
	proof := drive.Credentials{Password: o.password, OTP: code, ManifestDigest: request.ManifestDigest}
	if _, err := o.api.Approve(ctx, request.ID, proof); err != nil {
		return record.Request{}, fmt.Errorf("approve the request: %w", err)
	}
	return o.api.Move(ctx, request.ID, "apply")
}
