package rotation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Vault is one field of a KV version 2 secret, in Vault or OpenBao.
type Vault struct {
	URL, Field, Namespace string // the URL of the secret's data
	Token                 func() (secret.Value, error)
	Client                *http.Client
}

var errRace = errors.New("someone else wrote the secret at the same moment")

func (v Vault) call(ctx context.Context, method string, body []byte) ([]byte, error) {
	token, err := v.Token() // each time, since an agent may renew its file
	if err != nil {
		return nil, err
	}
	header := http.Header{"X-Vault-Token": {token.Reveal()}}
	if v.Namespace != "" {
		header.Set("X-Vault-Namespace", v.Namespace)
	}
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	switch r, err := web.Fetch(ctx, v.Client, web.Request{Method: method, URL: secret.New(v.URL), Header: header, Body: body}); {
	case err != nil:
		return nil, err
	case r.Status == http.StatusBadRequest && bytes.Contains(r.Body, []byte("check-and-set")):
		return nil, errRace
	case !r.OK():
		return nil, fmt.Errorf("%s %s answered HTTP %d; the secret must exist, and the token needs read and update on it",
			method, v.URL, r.Status)
	default:
		return r.Body, nil
	}
}

type kvVersion struct {
	Data     map[string]jsontext.Value `json:"data"`
	Metadata struct {
		Version int `json:"version"`
	} `json:"metadata"`
}

func (v Vault) latest(ctx context.Context) (kvVersion, error) {
	var reply struct {
		Data kvVersion `json:"data"`
	}
	body, err := v.call(ctx, http.MethodGet, nil)
	if err == nil && (json.Unmarshal(body, &reply) != nil || reply.Data.Data == nil) {
		err = fmt.Errorf("%s is not a KV version 2 secret", v.URL)
	}
	return reply.Data, err
}

// put replaces every field, but only if the secret is at this version.
func (v Vault) put(ctx context.Context, fields map[string]jsontext.Value, version int) error {
	_, err := v.call(ctx, http.MethodPost, fmt.Appendf(nil, `{"options":{"cas":%d},"data":%s}`, version, canon.JSON(fields)))
	return err
}

// Read implements [Store].
func (v Vault) Read(ctx context.Context) (s secret.Value, _ error) {
	kv, err := v.latest(ctx)
	if err == nil && (kv.Data[v.Field].Kind() != '"' || json.Unmarshal(kv.Data[v.Field], &s) != nil) {
		err = fmt.Errorf("the secret has no text field named %s", v.Field)
	}
	return s, err
}

// Writable implements [Store], with a write that names a version which cannot match.
func (v Vault) Writable(ctx context.Context) error {
	kv, err := v.latest(ctx)
	if err == nil {
		err = v.put(ctx, kv.Data, kv.Metadata.Version+1_000_000)
	}
	if errors.Is(err, errRace) {
		return nil
	}
	return cmp.Or(err, errors.New("it ignores check-and-set"))
}

// Write implements [Store]. The other fields are kept, even if someone changes them meanwhile: that fails the write.
func (v Vault) Write(ctx context.Context, s secret.Value) error {
	kv, err := v.latest(ctx)
	if err != nil {
		return err
	}
	kv.Data[v.Field] = canon.JSON(s.Reveal())
	return v.put(ctx, kv.Data, kv.Metadata.Version)
}
