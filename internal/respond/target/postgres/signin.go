package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dungeonq/dungeonq/internal/respond/rotation"
)

var (
	errTrust       = fmt.Errorf("%w: it asks for no password, as under trust in pg_hba.conf; use scram-sha-256 there", rotation.ErrAccepted)
	errOtherMethod = errors.New("it authenticates in a way that cannot be checked, such as password, ldap or gss in pg_hba.conf; " +
		"use scram-sha-256 there")
	errNoTLS = errors.New("it does not offer TLS, which its settings or those of adminUrl require; " +
		"if that is intended, write the route as postgres://HOST:PORT?sslmode=disable")
)

// explainSignIn says what a failure to connect as the role means. pgx gives its own errors no types, so those are known by their text.
func explainSignIn(err error) error {
	answer := serverError(err)
	switch {
	case strings.Contains(err.Error(), "did not complete authentication"):
		return errTrust
	case refusesPassword(answer):
		return rotation.ErrDenied
	case passedAuthentication(answer):
		return fmt.Errorf("%w (%s)", rotation.ErrNoSession, answer.Message)
	case strings.Contains(err.Error(), "require_auth check failed"):
		return errOtherMethod
	case answer != nil:
		return answer
	case strings.Contains(err.Error(), "server refused TLS connection"):
		return errNoTLS
	}
	return err
}

// SignIn implements [rotation.Service].
func (s *Service) SignIn(ctx context.Context, route int, c rotation.Credential) error {
	return s.routes[route].signIn(ctx, s.routes[route].config(), c)
}

func (e *endpoint) signIn(ctx context.Context, config *pgx.ConnConfig, c rotation.Credential) error {
	connect := func(ctx context.Context) (*pgx.Conn, error) { return e.connectAs(ctx, config, c, noLibraries) }
	err := withConnection(ctx, connect, func(context.Context, *pgx.Conn) error { return nil })
	if errors.Is(err, rotation.ErrNoSession) {
		return nil
	}
	return err
}

// A transport is one way of connecting to a route: to one of its addresses, with TLS or without.
type transport struct {
	config     *pgx.ConnConfig
	label      string
	configured bool // the route's own settings allow it
}

// Refuses implements [rotation.Service].
//
// pg_hba.conf can have one line for connections with TLS and another for those without, and one for
// each address family, and an intruder takes whichever lets them in. So each is tried, even those
// that the route's settings forbid. That is safe because only secrets that should be worthless are
// tried, and because the configured transports come first: if one of those accepts the secret, it
// is not sent over any other.
func (s *Service) Refuses(ctx context.Context, route int, c rotation.Credential) (string, error) {
	e := s.routes[route]
	transports, err := e.transports(ctx)
	if err != nil {
		return "", err
	}
	var refused bool
	var firstClosed error
	for _, t := range transports {
		switch err := e.signIn(ctx, t.config, c); {
		case err == nil:
			return "", fmt.Errorf("%w %s", rotation.ErrAccepted, t.label)
		case errors.Is(err, rotation.ErrDenied):
			refused = refused || t.configured
		case !t.isClosed(err):
			if pgconn.Timeout(err) || serverError(err) != nil {
				err = fmt.Errorf("%w: %w", rotation.ErrUndecided, err)
			}
			return "", fmt.Errorf("%s, %w", t.label, err)
		case firstClosed == nil || errors.Is(firstClosed, errNoTLS) && t.configured:
			firstClosed = err
		}
	}
	if !refused { // Nothing that the route's own settings allow got as far as judging the password.
		return "", fmt.Errorf("%w; check the route and its server", firstClosed)
	}
	if len(transports) == 1 {
		return "", nil
	}
	return "tried with and without TLS", nil
}

// isClosed reports whether err shows that the role cannot connect this way at all, as opposed to leaving the question open.
func (t transport) isClosed(err error) bool {
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return true // A host name often has an address at which nothing listens, as localhost does.
	}
	answer := serverError(err)
	switch {
	case errors.Is(err, errNoTLS), answer != nil && refusesTransport(answer):
		return true
	case t.configured, errors.Is(err, errTrust), errors.Is(err, errOtherMethod), pgconn.Timeout(err), errors.Is(err, context.Canceled):
		return false
	}
	// Proxies that insist on TLS each refuse in their own words, or just hang up. A busy server has not refused.
	return answer == nil || answer.Code != tooManyConnections && answer.Code != cannotConnectNow
}

// transports lists the ways of connecting to the endpoint, with the configured ones first.
func (e *endpoint) transports(ctx context.Context) ([]transport, error) {
	base := e.config()
	if network, _ := pgconn.NetworkAddress(base.Host, base.Port); network == "unix" {
		return []transport{{config: base, label: "on its socket", configured: true}}, nil
	}
	addresses, err := base.LookupFunc(ctx, base.Host)
	if err != nil {
		return nil, fmt.Errorf("look up %s: %w", base.Host, err)
	}
	var configured, others []transport
	for _, address := range addresses {
		for _, withTLS := range []bool{true, false} {
			t := e.transport(address, withTLS)
			if len(addresses) > 1 {
				t.label += " at " + address
			}
			if t.configured {
				configured = append(configured, t)
			} else {
				others = append(others, t)
			}
		}
	}
	return append(configured, others...), nil
}

func (e *endpoint) transport(address string, withTLS bool) transport {
	config := e.config()
	t := transport{config: config, label: "without TLS"}
	if withTLS {
		t.label = "with TLS"
	}
	allowed := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		allowed = append(allowed, fallback.TLSConfig)
	}
	config.Fallbacks = nil
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
	if i := slices.IndexFunc(allowed, func(c *tls.Config) bool { return (c != nil) == withTLS }); i >= 0 {
		config.TLSConfig, t.configured = allowed[i], true
		return t
	}
	config.TLSConfig, config.ChannelBinding, config.SSLCertMode, config.SSLNegotiation = nil, "prefer", "", ""
	if withTLS {
		//nolint:gosec // An intruder would not verify the server either, and the route's settings give nothing to verify it by.
		config.TLSConfig = &tls.Config{InsecureSkipVerify: true, ServerName: config.Host}
	}
	return t
}
