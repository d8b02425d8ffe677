package journal

import (
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// An Installation is whose journal this is. It never changes.
type Installation struct {
	ID      string
	Profile record.Profile
	KeyID   string
}

// Installed returns the installation, or [store.ErrNoRow] for a new database.
func Installed(r store.Reader) (Installation, error) {
	return store.One(r, func(i *Installation) []any { return []any{&i.ID, &i.Profile, &i.KeyID} },
		`SELECT id, profile, key_id FROM installation`)
}

// Install starts the journal of a new database.
func Install(tx *store.Tx, i Installation) {
	tx.Exec(`INSERT INTO installation VALUES ($1, $2, $3)`, i.ID, string(i.Profile), i.KeyID)
	Append(tx, Fact{Kind: "INSTALLED", Subject: i.ID, Details: struct {
		KeyID string `json:"keyId"`
	}{i.KeyID}})
}
