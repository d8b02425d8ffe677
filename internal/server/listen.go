package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/dungeonq/dungeonq/internal/config"
)

const (
	// maxConnections applies to each listener separately, so that a flood on one cannot starve the others.
	maxConnections = 2048
	// shutdownGrace is how long the requests in progress on a listener may delay a shutdown.
	shutdownGrace = 2 * time.Second
)

// A listener is a configured address together with its bound socket.
type listener struct {
	config.Listener
	socket net.Listener
	scheme string // of its URL, if it does not speak HTTP
	caFile string // set if its certificate comes from the server's own authority
}

// url is how to reach the listener from this machine, under the name that was configured.
func (l *listener) url() string {
	host, _, _ := net.SplitHostPort(l.HostPort)
	if addr, err := netip.ParseAddr(host); host == "" || err == nil && addr.IsUnspecified() {
		host = "localhost"
	}
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(l.socket.Addr().(*net.TCPAddr).Port))}
	if l.TLS != nil {
		u.Scheme = "https"
	}
	u.Scheme = cmp.Or(l.scheme, u.Scheme)
	return u.String()
}

// public is the URL that other people use.
func (l *listener) public() string { return cmp.Or(l.PublicURL, l.url()) }

// bindAll takes every port of the plan, so that one which is unavailable is refused before anything is changed.
func (s *Server) bindAll(ctx context.Context, p Plan) error {
	var err error
	if s.owner, err = s.bind(ctx, p.Owner); err != nil {
		return err
	}
	if s.decoys, err = s.bind(ctx, p.Decoy); err != nil {
		return err
	}
	if s.assistants, err = s.bind(ctx, p.Assistant); err != nil {
		return err
	}
	for kind, address := range p.Sockets {
		if s.sockets[kind], err = s.bind(ctx, address); err != nil {
			return err
		}
		s.sockets[kind].scheme = kind
	}
	for _, extra := range p.ExtraListeners {
		if s.extra[extra.Name], err = s.bind(ctx, extra.Listener); err != nil {
			return err
		}
	}
	return nil
}

// servePrivately gives a part of the server a loopback listener of its own, over TLS, and returns its URL.
func (s *Server) servePrivately(ctx context.Context, handler http.Handler) (string, error) {
	l, err := s.bind(ctx, config.Listener{HostPort: "127.0.0.1:0", TLS: s.Authority.TLSConfig()})
	if err != nil {
		return "", err
	}
	s.serve(l, handler)
	return l.url(), nil
}

// bind takes a port until the server closes. It returns nil for a listener that is off.
func (s *Server) bind(ctx context.Context, address config.Listener) (*listener, error) {
	if address.HostPort == "" {
		return nil, nil
	}
	socket, err := address.Listen(ctx)
	if err != nil {
		return nil, err
	}
	s.onClose(func() { socket.Close() })
	return &listener{Listener: address, socket: socket}, nil
}

// serve answers requests on a listener until the server closes. It does nothing for a listener that is off.
func (s *Server) serve(on *listener, handler http.Handler) {
	if on == nil {
		return
	}
	httpServer := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    16 << 10,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       15 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       time.Minute,
		// Otherwise net/http would answer "OPTIONS *" itself, and bait in such a request would go unnoticed.
		DisableGeneralOptionsHandler: true,
		// Most of what net/http logs is strangers' failed handshakes.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	closeUnusedOnShutdown(httpServer)
	socket := netutil.LimitListener(on.socket, maxConnections)
	if on.TLS != nil {
		socket = tls.NewListener(socket, on.TLS)
	}
	run := func() error {
		if err := httpServer.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve %s: %w", on.url(), err)
		}
		return nil
	}
	s.start(run, func() { shutDown(httpServer) })
}

// shutDown gives the requests in progress a moment to finish, and then closes their connections.
// A rotation that is cut short in this way is finished at the next start.
func shutDown(httpServer *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := httpServer.Shutdown(ctx); err != nil {
		httpServer.Close()
	}
}

// closeUnusedOnShutdown makes a shutdown close the connections that have not sent a request yet.
// Clients open spare connections in advance, and net/http would wait several seconds for them.
func closeUnusedOnShutdown(httpServer *http.Server) {
	var unused sync.Map // a set of net.Conn
	httpServer.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	httpServer.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			conn.(net.Conn).Close()
		}
	})
}
