// Package plant makes, ends and tries decoys, for the desk and the command line alike.
package plant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/world"
)

// layouts is how many arrangements of rooms decoys share, which bounds the
// memory for them. What an Actor sees is drawn from each world's own identity.
const layouts = 48

// Refusals of a decoy.
var (
	ErrExists     = record.Refuse(record.Conflict, "DECOY_EXISTS", "A decoy has this name.")
	errNoListener = record.Refuse(record.Conflict, "DECOYS_UNAVAILABLE",
		"This lab has no listener for decoys. Plant them under `dungeonq serve`.")
	errInvalid = record.Refuse(record.Invalid, "DECOY_INVALID", "The decoy is not valid.")
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	idPattern   = regexp.MustCompile(`^decoy-[0-9a-f]{16}$`)
)

// A Planter works on one installation.
type Planter struct {
	DB   *store.DB
	Ring *keys.Ring
}

// A Spec asks for a decoy.
type Spec struct {
	Name           string          `json:"name"`
	Kind           decoy.Kind      `json:"kind"`
	Theme          string          `json:"theme"`
	Guards         []string        `json:"guards"`
	Labels         incident.Labels `json:"labels"`
	AlertOnConnect bool            `json:"alertOnConnect"`

	// In an inventory: its line, and the columns that there are.
	line    int
	columns []string
}

// token is derived rather than stored, so the database alone holds no bait.
func (p Planter) token(d decoy.Decoy) secret.Value { return p.Ring.Token("decoy", d.Name) }

// Add makes one decoy.
func (p Planter) Add(ctx context.Context, by auth.Caller, s Spec) (Bait, error) {
	all, err := p.plant(ctx, by, []Spec{s}, false)
	if err != nil {
		return Bait{}, err
	}
	return all[0], nil
}

// Load makes the decoys of an inventory, all or none. One that exists keeps its
// token and world, and changes only in the columns that the inventory has.
func (p Planter) Load(ctx context.Context, by auth.Caller, inventory []byte) ([]Bait, error) {
	specs, err := ParseInventory(inventory)
	if err != nil {
		return nil, err
	}
	return p.plant(ctx, by, specs, true)
}

func (p Planter) plant(ctx context.Context, by auth.Caller, specs []Spec, again bool) ([]Bait, error) {
	r := p.DB.Read(ctx)
	themes, errThemes := Themes(r)
	targets, errTargets := govern.Targets(r)
	base, errBase := store.Setting(r, decoyURL)
	if err := cmp.Or(errThemes, errTargets, errBase); err != nil {
		return nil, err
	}
	if base == "" {
		return nil, errNoListener
	}
	worlds, maps := make([]*world.Map, len(specs)), map[int]*world.Map{}
	for i := range specs {
		if err := specs[i].settle(themes, targets); err != nil {
			return nil, specs[i].at(err)
		}
		seed := rand.IntN(layouts) //nolint:gosec // a layout is no secret
		if maps[seed] == nil {
			maps[seed], _ = world.Campaign(seed, 4+seed%3, theme.Hypotheses) // both are in range
		}
		worlds[i] = maps[seed]
	}
	baits := make([]Bait, len(specs))
	err := auth.As(ctx, p.DB, by, auth.Triage, func(tx *store.Tx, name string) (err error) {
		existing, err := decoy.Names(tx)
		if err != nil {
			return fmt.Errorf("list the decoys' names: %w", err)
		}
		if err := checkCase(specs, existing); err != nil {
			return err
		}
		for i, s := range specs {
			if baits[i].Decoy, baits[i].Status, err = p.put(tx, name, s, worlds[i], again); err != nil {
				return s.at(err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i := range baits {
		baits[i].fill(base, p.token(baits[i].Decoy), themes[baits[i].Theme], !again)
	}
	return baits, nil
}

// checkCase refuses a new name that differs from another only in upper and lower
// case, since that is nearly always one place typed twice. A name that exists as
// written always passes: earlier versions planted such pairs, and their
// inventories must still load.
func checkCase(specs []Spec, existing []string) error {
	exists := make(map[string]bool, len(existing))
	taken := make(map[string]Spec, len(existing)+len(specs)) // by name in lower case
	for _, name := range existing {
		exists[name] = true
		taken[strings.ToLower(name)] = Spec{Name: name}
	}
	for _, s := range specs {
		other, clashes := taken[strings.ToLower(s.Name)]
		switch {
		case exists[s.Name] || !clashes:
			taken[strings.ToLower(s.Name)] = s
		case other.line > 0:
			return s.at(errInventory.Saying(
				"%s differs only in case from %s on line %d. Remove one, or give it another name.", s.Name, other.Name, other.line))
		default:
			return s.at(ErrExists.Saying(
				"%s differs only in case from the existing decoy %s. Use that spelling if you mean it, or choose another name.",
				s.Name, other.Name))
		}
	}
	return nil
}

func (p Planter) put(tx *store.Tx, by string, s Spec, m *world.Map, again bool) (d decoy.Decoy, status string, err error) {
	want := decoy.Decoy{Name: s.Name, Kind: s.Kind, Theme: s.Theme, Guards: s.Guards, Labels: s.Labels, AlertOnConnect: s.AlertOnConnect}
	d, err = decoy.Get(tx, s.Name)
	s = s.over(d)
	switch {
	case errors.Is(err, decoy.ErrUnknown):
		return decoy.Plant(tx, by, want, p.token(want), m), "planted", nil
	case err != nil:
		return d, "", err
	case !again && d.RevokedAt != 0:
		return d, "", ErrExists.Saying("A decoy named %s was revoked, and its record keeps the name. Choose another.", s.Name)
	case !again:
		return d, "", ErrExists.Saying(
			"A decoy named %s exists. Choose another name, or load it from an inventory to change its guards or labels.", s.Name)
	case d.RevokedAt != 0:
		return d, "revoked", nil
	case d.Kind != s.Kind || d.Theme != s.Theme:
		return d, "", ErrExists.Saying("%s exists with another kind or theme, which cannot change. Give this one a new name.", s.Name)
	case d.Labels == s.Labels && slices.Equal(d.Guards, s.Guards) && d.AlertOnConnect == s.AlertOnConnect:
		return d, "unchanged", nil
	}
	d.Labels, d.Guards, d.AlertOnConnect = s.Labels, s.Guards, s.AlertOnConnect
	decoy.Relabel(tx, by, d)
	return d, "updated", nil
}

// settle fills in the defaults, and checks the rest.
func (s *Spec) settle(themes map[string]*theme.Theme, targets []govern.Target) error {
	if s.Kind = cmp.Or(s.Kind, decoy.MCP); s.Kind == decoy.MCP {
		s.Theme = cmp.Or(s.Theme, "orders")
	}
	s.Guards = slices.Compact(slices.Sorted(slices.Values(s.Guards)))
	for _, guard := range s.Guards {
		if !slices.ContainsFunc(targets, func(t govern.Target) bool { return t.Name == guard }) {
			return govern.ErrNoTarget.Saying(
				"The running configuration has no target named %q. Add it there and restart, or leave it out.", canon.Clip(guard, 100))
		}
	}
	labels := s.Labels.Host + s.Labels.Person + s.Labels.Path
	switch {
	case !namePattern.MatchString(s.Name) || idPattern.MatchString(s.Name):
		return errInvalid.Saying("A decoy's name is 1 to 64 letters, digits, dots, hyphens or underscores.")
	case !slices.Contains([]decoy.Kind{decoy.MCP, decoy.Canarytokens, decoy.OpenCanary}, s.Kind):
		return errInvalid.Saying("A decoy's kind is mcp, canarytokens or opencanary.")
	case s.Kind == decoy.MCP && themes[s.Theme] == nil:
		return errInvalid.Saying("The themes are %s.", strings.Join(slices.Sorted(maps.Keys(themes)), ", "))
	case s.Kind != decoy.MCP && s.Theme != "":
		return errInvalid.Saying("Only an mcp decoy has a theme.")
	case canon.Clip(labels, 1000) != labels:
		return errInvalid.Saying("A decoy's labels are at most 1,000 bytes of text in all.")
	}
	return nil
}

func (s Spec) at(err error) error {
	if refusal, ok := errors.AsType[*record.Refusal](err); ok && s.line > 0 {
		return refusal.Saying("Line %d: %s Nothing was loaded.", s.line, refusal.Message)
	}
	return err
}

// Revoke ends a decoy at once. Its record stays.
func (p Planter) Revoke(ctx context.Context, by auth.Caller, key string) (d decoy.Decoy, err error) {
	err = auth.As(ctx, p.DB, by, auth.Triage, func(tx *store.Tx, name string) (err error) {
		d, err = decoy.Revoke(tx, name, key)
		return err
	})
	return d, err
}

// Mute quiets a known false alarm, and returns the decoy's mutes.
func (p Planter) Mute(ctx context.Context, by auth.Caller, key, source, duration, note string) (mutes []incident.Mute, err error) {
	err = auth.As(ctx, p.DB, by, auth.Triage, func(tx *store.Tx, name string) error {
		d, err := decoy.Get(tx, key)
		if err != nil {
			return err
		}
		if err := incident.SetMute(tx, name, d.ID, source, duration, note); err != nil {
			return err
		}
		mutes, err = incident.Mutes(tx, d.ID, tx.Now)
		return err
	})
	return mutes, err
}
