// Package postgres rotates a role's password. No statement that it sends holds
// a password, so none can reach the server's log.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target/rotation"
)

// A Role is one login role.
type Role struct {
	name, probe string
	admin       func() *pgx.ConnConfig // a closure, since it holds the rotator's password
	routes      []*pgx.ConnConfig      // which hold none
}

// New reaches the role through the rotator's URL, in database if that is given.
func New(adminURL secret.Value, role, database, probe string) (*Role, error) {
	admin, err := pgx.ParseConfig(adminURL.Reveal())
	if err != nil {
		return nil, errors.New(
			"must be a URL such as postgres://rotator:PASSWORD@host/database, with punctuation in the password percent-encoded")
	}
	if severalHosts(admin) {
		return nil, errors.New("must name only the primary; list each other host under routes")
	}
	admin.ConnectTimeout = 5 * time.Second
	admin.DefaultQueryExecMode = pgx.QueryExecModeExec
	admin.RuntimeParams["application_name"] = "dungeonq"
	direct := admin.Copy()
	admin.RuntimeParams["search_path"] = "pg_catalog" // the role may own the database, and define operators there
	direct.Database = cmp.Or(database, admin.Database, admin.User)
	r := &Role{name: role, probe: probe, admin: admin.Copy}
	r.addRoute(direct)
	return r, nil
}

// AddRoute adds another way in, such as a pooler: host:port, or a URL.
func (r *Role) AddRoute(address string) error {
	if !strings.Contains(address, "://") {
		address = "postgres://" + address
	}
	route, err := pgx.ParseConfig(address)
	if err != nil || strings.Contains(address, "@") {
		return errors.New("must be host:port, or a URL without a user, such as postgres://pooler:6432/orders?sslmode=require")
	}
	if severalHosts(route) {
		return errors.New("must name one host, since each is proven by itself")
	}
	route.Database = cmp.Or(route.Database, r.routes[0].Database)
	route.ConnectTimeout = 5 * time.Second
	route.DefaultQueryExecMode = pgx.QueryExecModeExec
	r.addRoute(route)
	return nil
}

func severalHosts(c *pgx.ConnConfig) bool {
	return slices.ContainsFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != c.Host || f.Port != c.Port })
}

func (r *Role) addRoute(route *pgx.ConnConfig) {
	// A server that asks for nothing, or for the password itself, gets nothing. MD5 is for a role not yet rotated.
	route.User, route.Password, route.RequireAuth = r.name, "", "scram-sha-256,md5"
	r.routes = append(r.routes, route)
}

// Routes implements [rotation.Service].
func (r *Role) Routes() (names []string) {
	for _, route := range r.routes {
		names = append(names, net.JoinHostPort(route.Host, strconv.Itoa(int(route.Port)))+"/"+route.Database)
	}
	return names
}

func (r *Role) connect(ctx context.Context, route int, password secret.Value) (*pgx.Conn, error) {
	config := r.routes[route].Copy()
	config.Password = password.Reveal()
	conn, err := pgx.ConnectConfig(ctx, config)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		// 28000 is a refusal by pg_hba or NOLOGIN, even of the right password, and proves nothing. PgBouncer says 08P01.
		case e.Code == "28P01", e.Code == "08P01" && strings.Contains(e.Message, "authentication failed"):
			return nil, rotation.ErrDenied
		case e.Code == "53300" && e.Routine == "InitializeSessionUserId": // the role's own limit, which is checked after its password
			return nil, rotation.ErrFull
		}
		return nil, e
	}
	if err != nil && strings.Contains(err.Error(), "did not complete authentication") {
		return nil, errors.New(
			"it asks for no password, as under trust in pg_hba.conf, so nothing could be proven; use scram-sha-256 there")
	}
	return conn, err
}

func within(ctx context.Context, connect func(context.Context) (*pgx.Conn, error), work func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, rotation.CallLimit)
	defer cancel()
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(ctx, conn)
}

func (r *Role) asRotator(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	return within(ctx, func(ctx context.Context) (*pgx.Conn, error) { return pgx.ConnectConfig(ctx, r.admin()) }, work)
}

func (r *Role) asRole(ctx context.Context, route int, password secret.Value, work func(context.Context, *pgx.Conn) error) error {
	return within(ctx, func(ctx context.Context) (*pgx.Conn, error) { return r.connect(ctx, route, password) }, work)
}

// SignIn implements [rotation.Service].
func (r *Role) SignIn(ctx context.Context, route int, password secret.Value) error {
	err := r.asRole(ctx, route, password, func(context.Context, *pgx.Conn) error { return nil })
	if errors.Is(err, rotation.ErrFull) {
		return nil
	}
	return err
}

// Probe implements [rotation.Service].
func (r *Role) Probe(ctx context.Context, password secret.Value) error {
	return r.asRole(ctx, 0, password, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "BEGIN READ ONLY; "+r.probe) // closing rolls it back
		return err
	})
}
