package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/dungeonq/dungeonq/internal/record"
)

// ErrPort refuses an address that cannot be listened on.
var ErrPort = record.Refuse(record.Invalid, "PORT_UNAVAILABLE", "A port is not available.")

// maxConnections is for each listener, so that a flood on one leaves the others their share.
const maxConnections = 2048

// An Address is where to listen. The zero Address is off.
type Address struct {
	HostPort string
	Setting  string // the flag or key that chose it, for the remedy
}

// Listen binds the address.
func (a Address) Listen(ctx context.Context) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", a.HostPort)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, ErrPort.Saying("%s is in use; stop what is using it, or choose another port with %s.", a.HostPort, a.Setting)
	} else if err != nil {
		return nil, ErrPort.Saying("%v; choose another address with %s.", err, a.Setting)
	}
	return l, nil
}

// bind returns nil for an address that is off.
func (s *Server) bind(ctx context.Context, a Address) (net.Listener, error) {
	if a.HostPort == "" {
		return nil, nil
	}
	l, err := a.Listen(ctx)
	if err == nil {
		s.onClose(func() { l.Close() })
	}
	return l, err
}

// serve answers on l until the server closes, and returns its base URL.
func (s *Server) serve(l net.Listener, secure *tls.Config, handler http.Handler) string {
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
	url := "http://" + l.Addr().String()
	l = netutil.LimitListener(l, maxConnections)
	if secure != nil {
		url, l = "https://"+l.Addr().String(), tls.NewListener(l, secure)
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
	return url
}

// ServeInternal serves handler on a loopback port of its own, over TLS that
// [keys.Authority.CAFile] verifies, and returns its base URL.
func (s *Server) ServeInternal(ctx context.Context, handler http.Handler) (string, error) {
	l, err := s.bind(ctx, Address{HostPort: "127.0.0.1:0"})
	if err != nil {
		return "", err
	}
	return s.serve(l, s.Authority.TLSConfig(), handler), nil
}
