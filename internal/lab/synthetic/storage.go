package synthetic

import (
	"context"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// A storage keeps an origin's state durably. The origin calls it only while holding its lock.
type storage interface {
	// latest returns the current state, given the last one that this process saw.
	latest(lastSeen state) (state, error)
	// save fails if another process has saved a state since the last call to latest.
	save(next state) error
}

// fileStorage is the origin's directory, which only one process uses.
type fileStorage struct{ dir string }

func (fileStorage) latest(lastSeen state) (state, error) { return lastSeen, nil }

func (f fileStorage) save(next state) error { return writeState(f.dir, next) }

// databaseStorage is an encrypted row of the table origin, through which all replicas serve one origin.
// A restore leaves that table as it is, just as it would leave a real service.
type databaseStorage struct {
	db   *database.DB
	ring *keyring.Ring
	name string

	lastRead string // the row's sealed text
}

const (
	selectState = `SELECT sealed FROM origin WHERE name = $1`
	insertState = `INSERT INTO origin (name, sealed) VALUES ($1, $2) ON CONFLICT DO NOTHING`
	updateState = `UPDATE origin SET sealed = $1 WHERE name = $2 AND sealed = $3`
)

// latest makes the row from lastSeen if no replica has made it yet.
func (d *databaseStorage) latest(lastSeen state) (state, error) {
	ctx := context.Background()
	sealed, err := database.Value[string](d.db.Read(ctx), selectState, d.name)
	if errors.Is(err, database.ErrNoRow) {
		err = d.db.Update(ctx, func(tx *database.Tx) (err error) {
			tx.Exec(insertState, d.name, d.seal(lastSeen))
			sealed, err = database.Value[string](tx, selectState, d.name)
			return err
		})
	}
	if err != nil {
		return state{}, fmt.Errorf("read the origin's state: %w", err)
	}
	d.lastRead = sealed
	return d.unseal(sealed)
}

func (d *databaseStorage) save(next state) error {
	return d.db.Update(context.Background(), func(tx *database.Tx) error {
		tx.ExecOne(updateState, d.seal(next), d.name, d.lastRead)
		return nil
	})
}

func (d *databaseStorage) seal(s state) string {
	return d.ring.Seal("origin "+d.name, secret.New(string(canon.JSON(s))))
}

func (d *databaseStorage) unseal(sealed string) (state, error) {
	encoded, err := d.ring.Unseal("origin "+d.name, sealed)
	if err != nil {
		return state{}, fmt.Errorf("decrypt the origin's state: %w", err)
	}
	var s state
	// The decoder's error is left out, since it could quote the key.
	if canon.Decode([]byte(encoded.Reveal()), &s) != nil {
		return state{}, errors.New("the origin's state in the database is damaged")
	}
	return s, nil
}
