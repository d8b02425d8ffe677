package server

import (
	"context"
	"crypto/ed25519"
	"errors"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
	"github.com/dungeonq/dungeonq/internal/web"
)

// An Origin is a synthetic service that the server runs for practice.
type Origin struct {
	URL    string
	Client *synthetic.Client
	Target target.Target
}

// StartOrigin runs one on its own listener. Its target reaches it as it would a real service: over verified TLS.
func (s *Server) StartOrigin(ctx context.Context, dir, name string, approvals int) (o Origin, err error) {
	service, err := synthetic.OpenOrigin(dir, s.Ring.Permits().Public().(ed25519.PublicKey), s.DB.Now, name)
	if err != nil {
		return o, err
	}
	if !s.Database.IsZero() {
		service.Share(&shelf{Installation: s.Installation, name: name})
	}
	if o.URL, err = s.servePrivately(ctx, service); err != nil {
		return o, err
	}
	trusting, err := web.Trusting(s.Authority.CAFile())
	if err != nil {
		return o, err
	}
	o.Client, err = synthetic.NewClient(o.URL, trusting, dir)
	o.Target = synthetic.NewTarget(name, o.Client, s.Ring.Permits(), approvals)
	return o, err
}

// A shelf is a [synthetic.Shelf] in the database, so that replicas serve one origin.
type shelf struct {
	*Installation
	name, taken string
}

func (s *shelf) Take(first secret.Value) (secret.Value, error) {
	const query = `SELECT sealed FROM origin WHERE name = $1`
	ctx := context.Background()
	sealed, err := store.Value[string](s.DB.Read(ctx), query, s.name)
	if errors.Is(err, store.ErrNoRow) {
		err = s.DB.Update(ctx, func(tx *store.Tx) (err error) {
			tx.Exec(`INSERT INTO origin VALUES ($1, $2) ON CONFLICT DO NOTHING`, s.name, s.Ring.Seal("origin "+s.name, first))
			sealed, err = store.Value[string](tx, query, s.name)
			return err
		})
	}
	if err != nil {
		return secret.Value{}, err
	}
	s.taken = sealed
	return s.Ring.Unseal("origin "+s.name, sealed)
}

func (s *shelf) Replace(next secret.Value) error {
	return s.DB.Update(context.Background(), func(tx *store.Tx) error {
		tx.Swap(`UPDATE origin SET sealed = $1 WHERE name = $2 AND sealed = $3`, s.Ring.Seal("origin "+s.name, next), s.name, s.taken)
		return nil
	})
}
