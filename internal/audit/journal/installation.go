package journal

import (
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// An Installation says whose journal this is. It never changes.
type Installation struct {
	ID      string
	Profile record.Profile
	KeyID   string
}

// Installed returns the installation, or [database.ErrNoRow] for a new database.
func Installed(r database.Reader) (Installation, error) {
	return database.One(r, func(i *Installation) []any { return []any{&i.ID, &i.Profile, &i.KeyID} },
		`SELECT id, profile, key_id FROM installation`)
}

// Install starts the journal of a new database.
func Install(tx *database.Tx, i Installation) {
	tx.Exec(`INSERT INTO installation (id, profile, key_id) VALUES ($1, $2, $3)`, i.ID, string(i.Profile), i.KeyID)
	Append(tx, Fact{Kind: "INSTALLED", Subject: i.ID, Details: struct {
		KeyID string `json:"keyId"`
	}{i.KeyID}})
}
