package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/record"
)

// ErrPort refuses an address that cannot be listened on.
var ErrPort = record.Refuse(record.Invalid, "PORT_UNAVAILABLE", "A port is not available.")

// maxConnections is for each listener, so that a flood on one leaves the others their share.
const maxConnections = 2048

// Listen binds an address.
func Listen(ctx context.Context, a config.Listener) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", a.HostPort)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, ErrPort.Saying("%s is in use; stop what is using it, or choose another port with %s.", a.HostPort, a.Setting)
	} else if err != nil {
		return nil, ErrPort.Saying("%v; choose another address with %s.", err, a.Setting)
	}
	return l, nil
}

// A listener is bound, and not yet serving.
type listener struct {
	config.Listener
	socket net.Listener
	caFile string // if the server's own authority vouches for it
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
	return u.String()
}

func (l *listener) public() string { return cmp.Or(l.PublicURL, l.url()) }

func (s *Server) bindAll(ctx context.Context, p Plan) (err error) {
	bind := func(a config.Listener) (l *listener) {
		if err == nil {
			l, err = s.bind(ctx, a)
		}
		return l
	}
	s.owner = bind(p.Owner)
	s.decoys = bind(p.Decoy)
	s.actor = bind(p.Actor)
	s.assistants = bind(p.Assistant)
	return err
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

// bind returns nil for a listener that is off.
func (s *Server) bind(ctx context.Context, a config.Listener) (*listener, error) {
	if a.HostPort == "" {
		return nil, nil
	}
	socket, err := Listen(ctx, a)
	if err != nil {
		return nil, err
	}
	s.onClose(func() { socket.Close() })
	return &listener{Listener: a, socket: socket}, nil
}

// serve answers on a listener, unless it is off, until the server closes.
func (s *Server) serve(on *listener, handler http.Handler) {
	if on == nil {
		return
	}
	h := &http.Server{
		Handler: handler, MaxHeaderBytes: 16 << 10, DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 15 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // strangers' failed handshakes
	}
	// Shutdown waits seconds for a connection that has yet to say anything, and clients open spare ones.
	var silent sync.Map
	h.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateNew {
			silent.Store(c, nil)
		} else {
			silent.Delete(c)
		}
	}
	h.RegisterOnShutdown(func() {
		for c := range silent.Range {
			c.(net.Conn).Close()
		}
	})
	l := netutil.LimitListener(on.socket, maxConnections)
	if on.TLS != nil {
		l = tls.NewListener(l, on.TLS)
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := h.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.fail(err)
		}
	}()
	s.onClose(func() {
		// Calls in flight get a moment. A claim that is cut short is finished at the next start.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if h.Shutdown(ctx) != nil {
			h.Close()
		}
		<-served
	})
}
