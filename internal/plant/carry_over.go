package plant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/carryover"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
)

// CarryOver applies to a restored database the later changes to decoys that the judge
// accepts, with the themes and host names that their bait needs. It returns an
// error if the replaced database cannot be read, and keeps what it has applied by then.
func (p Planter) CarryOver(tx *store.Tx, judge *carryover.Judge, replaced store.Reader) error {
	themes, err := Themes(tx)
	if err != nil {
		return fmt.Errorf("read the backup's themes: %w", err)
	}
	missing := map[string]*theme.Theme{} // from the backup
	planted, err := decoy.Carrier{Judge: judge, Replaced: replaced, Token: p.token, HasTheme: func(name string) bool {
		if themes[name] == nil && missing[name] == nil {
			missing[name] = storedTheme(replaced, name)
		}
		return themes[name] != nil || missing[name] != nil
	}}.CarryOver(tx)
	if err != nil {
		return err
	}
	for _, d := range planted {
		if t := missing[d.Theme]; t != nil {
			tx.Exec(`INSERT INTO theme (name, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, t.Name, string(t.Source()))
		}
	}
	return carryOverHosts(tx, judge, replaced)
}

// storedTheme returns nil if the theme is missing or damaged.
func storedTheme(r store.Reader, name string) *theme.Theme {
	file, err := store.Value[[]byte](r, `SELECT body FROM theme WHERE name = $1`, name)
	if err != nil {
		return nil
	}
	t, err := theme.Parse("a stored theme", file)
	if err != nil || t.Name != name {
		return nil
	}
	return t
}

// carryOverHosts needs no journal: a host name only lets bait that points at it be noticed.
func carryOverHosts(tx *store.Tx, judge *carryover.Judge, replaced store.Reader) error {
	later, err := store.Setting(replaced, baitHosts)
	if err != nil {
		return fmt.Errorf("read the host names of bait: %w", err)
	}
	known, err := store.Setting(tx, baitHosts)
	if err != nil {
		return fmt.Errorf("read the backup's host names of bait: %w", err)
	}
	for host := range strings.FieldsSeq(canon.Clip(later, 1<<16)) {
		if slices.Contains(strings.Fields(known), host) {
			continue
		}
		if _, accepted := judge.Accept(tx, carryover.Candidate{
			Subject: host, Description: "bait may point at the host name " + host,
			Implied: &carryover.Event{Kind: "BAIT_HOST_ADDED", At: tx.Millis()},
		}); accepted {
			Hosts(tx, []string{host})
		}
	}
	return nil
}
