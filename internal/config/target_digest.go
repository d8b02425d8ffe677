package config

import (
	"slices"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// A target's digest is in every manifest that an Owner approves. If it changes, open requests are
// fenced and unfinished claims cannot go on. So it must change when the meaning of an approval does,
// and never because the program was upgraded. The types here are version 1 of the digested form, and
// are frozen: they are apart from the types that the file is decoded into, so that those can grow.
// A new key that bears on an approval is added here with omitzero, so that a file which does not use
// it keeps its digest.

// digestV1Secret stands for any secret, whether or not it is given. A new token or password fences nothing.
const digestV1Secret = "redacted"

type digestV1Store struct {
	Kind      string `json:"Kind"`
	Path      string `json:"Path"`
	URL       string `json:"URL"`
	Token     string `json:"Token"`
	Mount     string `json:"Mount"`
	Field     string `json:"Field"`
	Namespace string `json:"Namespace"`
	CAFile    string `json:"CAFile"`
}

type digestV1Consumer struct {
	Name   string   `json:"Name"`
	Reload []string `json:"Reload"`
	Health string   `json:"Health"`
	CAFile string   `json:"CAFile"`
}

// digest returns the digest of a target whose consumers' health checks have these hashes, and which has these routes.
// It could be used to guess a secret in the target's env, so the server keys it before anyone sees it.
func (t Target) digest(healthHashes, routes []string) string {
	s := t.Store
	store := digestV1Store{
		Kind: s.Kind, Path: s.Path, URL: s.URL, Token: digestV1Secret,
		Mount: s.Mount, Field: s.Field, Namespace: s.Namespace, CAFile: s.CAFile,
	}
	var consumers []digestV1Consumer
	for _, c := range t.Consumers {
		consumers = append(consumers, digestV1Consumer{Name: c.Name, Reload: c.Reload, Health: digestV1Secret, CAFile: c.CAFile})
	}
	// A variable counts as it is written, and not as what it refers to. So a new address fences, and a new password does not.
	env := map[string]string{}
	for name, value := range t.Env {
		env[name] = value.written.Hash()
	}
	return canon.Digest([]any{t.Name, t.Kind, t.Approvals, store, consumers, healthHashes, t.Role, t.Probe, t.Command, env, routes})
}

// digestsWithFewerRoutes returns the digests that the target had before one or more neighbouring routes were added.
func (t Target) digestsWithFewerRoutes(healthHashes, routes []string) []string {
	var digests []string
	for from := 1; from < len(routes); from++ { // The first is the route of adminUrl.
		for to := from + 1; to <= len(routes); to++ {
			digests = append(digests, t.digest(healthHashes, slices.Concat(routes[:from], routes[to:])))
		}
	}
	return digests
}
