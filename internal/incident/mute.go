package incident

import (
	"net/netip"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const maxMute = 90 * 24 * time.Hour

var errMute = record.Refuse(record.Invalid, "MUTE_INVALID",
	"Give one IP address as source, and a duration such as 8h, of up to 2160h. 0s ends a mute.")

// A Mute is a known false alarm. Its calls are still recorded, and open no incident.
type Mute struct {
	Source string `json:"source"`
	Until  int64  `json:"until"`
	By     string `json:"by"`
	Note   string `json:"note"`
}

// SetMute mutes one source at one decoy for a time, on the record.
func SetMute(tx *store.Tx, by, decoyID, source, duration, note string) error {
	addr, errAddr := netip.ParseAddr(source)
	lasts, errTime := time.ParseDuration(duration)
	if errAddr != nil || errTime != nil || lasts < 0 || lasts > maxMute {
		return errMute
	}
	m := Mute{Source: addr.Unmap().String(), Until: tx.Now.Add(lasts).UnixMilli(), By: by, Note: canon.Clip(note, 500)}
	tx.Exec(`INSERT INTO mute VALUES ($1, $2, $3, $4, $5) ON CONFLICT (decoy, source) DO UPDATE SET until = $3, muted_by = $4, note = $5`,
		decoyID, m.Source, m.Until, m.By, m.Note)
	journal.Append(tx, journal.Fact{Kind: "SOURCE_MUTED", Subject: plantedAs(tx, decoyID).name, Details: m})
	return nil
}

// Mutes returns those in force at a decoy.
func Mutes(r store.Reader, decoyID string, now time.Time) ([]Mute, error) {
	return store.All(r, func(m *Mute) []any { return []any{&m.Source, &m.Until, &m.By, &m.Note} },
		`SELECT source, until, muted_by, note FROM mute WHERE decoy = $1 AND until > $2 ORDER BY source`, decoyID, now.UnixMilli())
}

func muted(tx *store.Tx, decoyID, source string) bool {
	n, err := store.Value[int](tx, `SELECT count(*) FROM mute WHERE decoy = $1 AND source = $2 AND until > $3`,
		decoyID, source, tx.Millis())
	tx.Fail(err)
	return n > 0
}
