package lab

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
	"github.com/dungeonq/dungeonq/internal/world"
)

// A World is the least of a lab: one decoy over a database of its own, and no desk.
type World struct {
	URL   string
	Token secret.Value
	Value int // what its reader serves
	Close func()
}

// StartWorld starts one that is gone once it is closed.
func StartWorld(ctx context.Context, shown theme.Presentation, m *world.Map) (*World, error) {
	dir, err := os.MkdirTemp("", "dungeonq")
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, filepath.Join(dir, "world.db"), store.Schema, time.Now)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	w := &World{Token: secret.Token()}
	book := &incident.Book{Policy: incident.Defaults, Outbox: alert.NewOutbox(db), Propose: govern.ProposeFor}
	errPlant := db.Update(ctx, func(tx *store.Tx) error {
		journal.Install(tx, journal.Installation{ID: secret.ID("installation"), Profile: record.Synthetic})
		d := decoy.Plant(tx, "lab", decoy.Decoy{Name: DecoyName, Kind: decoy.MCP, Theme: DecoyName}, w.Token, m)
		state, err := world.New(m, d.WorldID, d.Epoch)
		if err == nil {
			w.Value = shown.Value(state)
		}
		return err
	})
	decoys := decoy.NewService(db, book, web.Site{}, map[string]theme.Presentation{DecoyName: shown})
	url, stop, err := Serve(ctx, decoys.Handler(http.HandlerFunc(web.NotFound)))
	w.URL, w.Close = url+"/mcp", func() { stop(); db.Close(); os.RemoveAll(dir) }
	if err = errors.Join(errPlant, err); err != nil {
		w.Close()
	}
	return w, err
}

// Serve serves h on a free loopback port. Stopping waits for replies that are being written.
func Serve(ctx context.Context, h http.Handler) (url string, stop func(), _ error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", func() {}, err
	}
	s := &http.Server{Handler: h, ReadTimeout: 10 * time.Second}
	go func() { _ = s.Serve(l) }()
	return "http://" + l.Addr().String(), func() { _ = s.Shutdown(context.WithoutCancel(ctx)) }, nil
}
