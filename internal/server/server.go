// Package server wires the one server that every mode runs: its data
// directory, listeners, background work and shutdown.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Server is a running installation.
type Server struct {
	*Installation
	Authority *keys.Authority
	Control   *govern.Control
	Book      *incident.Book
	// Password is the first Owner's, on the first start only.
	Password secret.Value

	owner, decoys, actor, assistants *listener // nil if off

	closers []func()
	closing sync.Once
	failed  chan error
}

// Start returns once the server is listening. If it refuses the directory or a port, it has changed nothing.
func Start(ctx context.Context, p Plan) (_ *Server, err error) {
	s := &Server{failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := p.Dir.available(p.Marker); err != nil {
		return nil, err
	}
	if err := s.bindAll(ctx, p); err != nil {
		return nil, err
	}
	if err := s.open(ctx, p); err != nil {
		return nil, err
	}
	// Before anything is served, so that the first request after a restore has the true generation.
	if err := s.Control.Survey(ctx); err != nil {
		slog.Error("read the targets back", "error", err)
	}
	s.work(p)
	s.every(2*time.Second, "check the schema version", s.stopIfUpgraded)
	if err := s.listen(ctx, p); err != nil {
		return nil, err
	}
	return s, nil
}

// open takes the directory, and wires what is in it.
func (s *Server) open(ctx context.Context, p Plan) error {
	lock, marker, err := p.Dir.claim(p.Marker)
	if err != nil {
		return err
	}
	s.onClose(func() { lock.Close() })
	if s.Installation, err = p.openToServe(ctx, p.Now); err != nil {
		return err
	}
	s.onClose(func() { s.DB.Close() })
	if s.ID != "" {
		if err := s.Notary.Check(s.DB.Read(ctx)); err != nil {
			return err
		}
	}
	if s.Authority, err = keys.OpenAuthority(p.Dir.CertificateDir(), p.Now); err != nil {
		return err
	}
	if s.owner.TLS == nil {
		s.owner.TLS, s.owner.caFile = s.Authority.TLSConfig(), s.Authority.CAFile()
	}
	if err := s.People.ServeAt(s.owner.public()); err != nil {
		return err
	}
	targets, err := p.Targets(ctx, s)
	if err != nil {
		return err
	}
	s.Book = &incident.Book{Policy: p.Policy, Outbox: s.Outbox, Propose: govern.ProposeFor}
	s.Control = s.NewControl(marker.Instance)
	for _, t := range targets {
		s.Control.Targets[t.Describe().Name] = t
	}
	return s.register(ctx, p)
}

// register brings the database in line with the plan, and founds the installation if no process has.
func (s *Server) register(ctx context.Context, p Plan) error {
	var first auth.Generated
	if s.ID == "" {
		first = s.People.Generate()
	}
	return s.DB.Update(ctx, func(tx *store.Tx) error {
		installed, err := journal.Installed(tx)
		isNew := errors.Is(err, store.ErrNoRow)
		s.Password = secret.Value{}
		if isNew {
			installed = journal.Installation{ID: secret.ID("installation"), Profile: p.Profile, KeyID: s.Ring.ID()}
			s.Password = first.Password
			journal.Install(tx, installed)
			s.Notary.Begin(tx, installed.ID, record.Checkpoint{})
			auth.Found(tx, p.OwnerName, first)
		} else if err := cmp.Or(err, p.matches(installed, s.Ring)); err != nil {
			return err
		}
		s.Installation.Installation = installed
		alert.Register(tx, p.Channels, s.owner.public())
		s.raiseRestoreAlert(tx)
		if s.decoys != nil {
			plant.Register(tx, s.decoys.public(), p.Themes)
			s.decoys.Site.Names = plant.Hosts(tx, p.Decoy.Site.Names)
		}
		s.Control.Register(tx)
		s.Control.Release(tx)
		auth.Enrol(tx, auth.Observer, auth.LocalObserver, s.observerToken())
		if isNew && p.Found != nil {
			p.Found(tx, s)
		}
		return nil
	})
}

func (s *Server) onClose(fn func()) { s.closers = append(s.closers, fn) }

func (s *Server) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// Wait runs until ctx ends or the server fails, and then closes it.
func (s *Server) Wait(ctx context.Context) error {
	defer s.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.failed:
		return err
	}
}

// Close stops everything, in the reverse of the order in which it started.
func (s *Server) Close() {
	s.closing.Do(func() {
		for _, fn := range slices.Backward(s.closers) {
			fn()
		}
	})
}
