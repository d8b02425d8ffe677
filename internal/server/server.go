// Package server wires the one server that every mode runs: its data
// directory, listeners, background work and shutdown.
package server

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/rehearsal"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Plan is everything that differs between modes.
type Plan struct {
	Dir       Dir
	Marker    Marker
	Profile   record.Profile
	OwnerName string
	Now       func() time.Time
	// Program is the binary to run as the Observer.
	Program string

	Owner, Decoy, Actor, Assistant Address
	Presentations                  map[string]theme.Presentation
	ActorPages                     http.Handler
	Channels                       []alert.Channel
	Sink                           alert.Sink

	// Tenant is what assistants are told the installation is called, if not by its id.
	Tenant string
	// Rehearsal is the pack of the simulated assistant, in the lab that has one.
	Rehearsal []byte

	// Targets is called once the key is open.
	Targets func(context.Context, *Server) ([]target.Target, error)
	// Truth, in a lab, asks the origin what it really holds.
	Truth func(context.Context) (string, error)
	// Found runs in the transaction that makes a new installation.
	Found func(*store.Tx, *Server)
}

// A Server is a running installation.
type Server struct {
	*Installation
	Authority *keys.Authority
	Control   *govern.Control
	Book      *incident.Book

	// The listeners' base URLs; empty for one that is off.
	OwnerURL, DecoyURL, ActorURL, AssistantURL string
	// Password is the first Owner's, on the first start only.
	Password secret.Value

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
	var owner, decoys, actor, assistants net.Listener
	for i, l := range []*net.Listener{&owner, &decoys, &actor, &assistants} {
		if *l, err = s.bind(ctx, []Address{p.Owner, p.Decoy, p.Actor, p.Assistant}[i]); err != nil {
			return nil, err
		}
	}
	if err := s.open(ctx, p); err != nil {
		return nil, err
	}

	s.background(func(ctx context.Context) {
		if err := s.Notary.Keep(ctx); err != nil {
			s.fail(err)
		}
	})
	s.background(s.Control.Tend)
	for _, c := range p.Channels {
		s.background(func(ctx context.Context) { s.Outbox.Deliver(ctx, c) })
	}
	d := &desk.Desk{
		Installation: s.Installation.Installation, DB: s.DB, Notary: s.Notary, People: s.People, Control: s.Control,
		Presentations: p.Presentations, Sink: p.Sink, Truth: p.Truth,
	}
	if assistants != nil {
		s.AssistantURL = s.serve(assistants, nil, s.assistants(p.Tenant).Handler())
	}
	if p.Rehearsal != nil {
		d.Rehearsal = &rehearsal.Assistant{Pack: p.Rehearsal, Endpoint: mcpclient.Options{URL: s.AssistantURL + "/mcp", Token: s.RehearsalToken(), Name: "simulated-assistant"}}
	}
	s.OwnerURL = s.serve(owner, s.Authority.TLSConfig(), d.Handler())
	service := decoy.NewService(s.DB, s.Book, web.Site{}, p.Presentations)
	if decoys != nil {
		s.DecoyURL = s.serve(decoys, nil, service.Handler(http.HandlerFunc(web.NotFound)))
	}
	if actor != nil {
		s.ActorURL = s.serve(actor, nil, service.Handler(p.ActorPages))
	}
	s.background(func(ctx context.Context) { s.superviseObserver(ctx, p.Program) })
	return s, nil
}

// open takes the directory and brings the database in line with the plan.
func (s *Server) open(ctx context.Context, p Plan) error {
	lock, marker, err := p.Dir.claim(p.Marker)
	if err != nil {
		return err
	}
	s.onClose(func() { lock.Close() })
	if s.Installation, err = p.Dir.open(ctx, p.Now, p.Dir.ensureKey); err != nil {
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
	targets, err := p.Targets(ctx, s)
	if err != nil {
		return err
	}
	s.Book = &incident.Book{Outbox: s.Outbox, Propose: govern.ProposeFor}
	s.Control = &govern.Control{
		DB: s.DB, Ring: s.Ring, Outbox: s.Outbox, Targets: map[string]target.Target{}, Instance: marker.Instance, DecoyKey: decoy.Credential,
	}
	for _, t := range targets {
		s.Control.Targets[t.Describe().Name] = t
	}

	var first auth.Generated
	isNew := s.ID == ""
	if isNew {
		first = s.People.Generate()
		s.Password = first.Password
		s.Installation.Installation = journal.Installation{ID: secret.ID("installation"), Profile: p.Profile, KeyID: s.Ring.ID()}
	}
	return s.DB.Update(ctx, func(tx *store.Tx) error {
		if isNew {
			journal.Install(tx, s.Installation.Installation)
			s.Notary.Begin(tx, s.ID, record.Checkpoint{})
			auth.Found(tx, p.OwnerName, first)
		}
		alert.Register(tx, p.Channels)
		s.Control.Register(tx)
		s.Control.Release(tx)
		auth.Enrol(tx, auth.Observer, auth.LocalObserver, s.observerToken())
		if isNew {
			p.Found(tx, s)
		}
		return nil
	})
}

// background runs work until the server closes, and waits for it then.
func (s *Server) background(work func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	s.onClose(func() {
		stop()
		done.Wait()
	})
}

func (s *Server) onClose(fn func()) { s.closers = append(s.closers, fn) }

func (s *Server) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// Wait runs until ctx ends or a listener fails, and then closes the server.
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
