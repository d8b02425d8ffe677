package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// maxReply is Vault's own default limit on a request, and so on a secret.
const maxReply = 32 << 20

const callTimeout = 15 * time.Second

var (
	errVersionMismatch = errors.New("someone else wrote the secret at the same moment")
	errForbidden       = errors.New("the token has expired or was revoked, or its policy does not allow this")
)

// call makes one request to a path under /v1. It sends in as JSON, and decodes the reply into out. Either may be nil.
func (v *Vault) call(ctx context.Context, method, path string, in, out any) error {
	token, err := v.Token()
	if err != nil {
		return err
	}
	request := web.Request{
		Method: method, URL: secret.New(v.Address.JoinPath("v1", path).String()),
		Header: http.Header{"X-Vault-Token": {token.Reveal()}}, Limit: maxReply,
	}
	if v.Namespace != "" {
		request.Header.Set("X-Vault-Namespace", v.Namespace)
	}
	if in != nil {
		request.Body = canon.JSON(in)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := web.Fetch(ctx, v.Client, request)
	if err != nil {
		return fmt.Errorf("reach Vault at %s: %w", v.Address, err)
	}
	if !reply.OK() {
		return fmt.Errorf("%s %s answered HTTP %d: %w", method, path, reply.Status, explainStatus(reply))
	}
	if out == nil {
		return nil
	}
	if reply.BodyErr != nil {
		return fmt.Errorf("%s %s: %w", method, path, reply.BodyErr)
	}
	// The decoder's error is left out, since it could quote a secret.
	if json.Unmarshal(reply.Body, out) != nil {
		return fmt.Errorf("the reply to %s %s is not Vault's; check the store's url and mount", method, path)
	}
	return nil
}

// explainStatus turns a failed reply into an error that gives the cause and says what to do.
func explainStatus(reply web.Response) error {
	var body struct {
		Errors []string `json:"errors"`
	}
	_ = json.Unmarshal(reply.Body, &body) // A proxy's page has no such list.
	reason := text.Clip(strings.Join(strings.Fields(strings.Join(body.Errors, "; ")), " "), 200)
	switch status := reply.Status; {
	case status == http.StatusBadRequest && strings.Contains(reason, "check-and-set"):
		return errVersionMismatch
	case status == http.StatusForbidden:
		return fmt.Errorf("%w; it needs read and update on the secret", errForbidden)
	case status == http.StatusNotFound:
		return errors.New("there is no such secret, or its latest version is deleted; check the store's mount, path and namespace")
	case status == http.StatusServiceUnavailable && strings.Contains(reason, "sealed"):
		return errors.New("the Vault server is sealed; unseal it")
	case status == http.StatusTooManyRequests:
		return errors.New("a rate limit was reached; try again shortly")
	case status/100 == 3:
		active := "another address"
		if location, err := url.Parse(reply.Header.Get("Location")); err == nil && location.Host != "" {
			active = location.Scheme + "://" + location.Host
		}
		return fmt.Errorf("it redirects to %s, as a standby node does, and the token is sent only where it was configured to go; "+
			"set the store's url to the active node or to the cluster's load balancer", text.Clip(active, 200))
	case reason != "":
		return fmt.Errorf("it said %q", reason)
	case status == http.StatusServiceUnavailable:
		return errors.New("the Vault server is sealed or has no active node, or a proxy in front of it cannot reach it")
	}
	return errors.New("it gave no reason; see its log, or that of a proxy in front of it")
}
