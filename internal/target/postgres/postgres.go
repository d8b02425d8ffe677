// Package postgres rotates a role's password. No statement that it sends holds
// a password, so none can reach the server's log.
package postgres

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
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
	route.Database = cmp.Or(route.Database, r.routes[0].Database)
	route.ConnectTimeout = 5 * time.Second
	route.DefaultQueryExecMode = pgx.QueryExecModeExec
	r.addRoute(route)
	return nil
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
	// 28000 is a refusal by pg_hba or NOLOGIN, even of the right password, and proves nothing. PgBouncer says 08P01.
	if e, ok := errors.AsType[*pgconn.PgError](err); ok &&
		(e.Code == "28P01" || e.Code == "08P01" && strings.Contains(e.Message, "authentication failed")) {
		return nil, rotation.ErrDenied
	} else if ok {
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
	return r.asRole(ctx, route, password, func(context.Context, *pgx.Conn) error { return nil })
}

// Probe implements [rotation.Service].
func (r *Role) Probe(ctx context.Context, password secret.Value) error {
	return r.asRole(ctx, 0, password, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "BEGIN READ ONLY; "+r.probe) // closing rolls it back
		return err
	})
}

// Hold implements [rotation.Host].
func (r *Role) Hold(ctx context.Context, password secret.Value) (func() bool, error) {
	conn, err := r.connect(ctx, 0, password)
	if err != nil {
		return nil, err
	}
	return func() bool {
		ctx, cancel := context.WithTimeout(ctx, rotation.CallLimit)
		defer cancel()
		defer conn.Close(ctx)
		return conn.Ping(ctx) != nil && ctx.Err() == nil // a timeout is no denial
	}, nil
}

// Set implements [rotation.Service].
func (r *Role) Set(ctx context.Context, password secret.Value) error {
	err := r.asRotator(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		v, err := verifier(password)
		if err == nil {
			_, err = conn.Exec(ctx,
				fmt.Sprintf("SET lock_timeout = '1s'; ALTER ROLE %s PASSWORD '%s'", pgx.Identifier{r.name}.Sanitize(), v))
		}
		return err
	})
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == "55P03" || strings.Contains(e.Message, "tuple concurrently")) {
		return rotation.ErrContended
	}
	return err
}

// verifier is the password as SCRAM-SHA-256 stores it. The salt comes from the
// password, which is random, so that setting it again changes nothing that a pooler has copied.
func verifier(password secret.Value) (string, error) {
	const iterations = 4096
	salt := sha256.Sum256([]byte("salt " + password.Reveal()))
	salted, err := pbkdf2.Key(sha256.New, password.Reveal(), salt[:16], iterations, sha256.Size)
	keyed := func(label string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	stored := sha256.Sum256(keyed("Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, encode(salt[:16]), encode(stored[:]), encode(keyed("Server Key"))), err
}

func (r *Role) list(ctx context.Context, query string) (items []string, err error) {
	err = r.asRotator(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, query, r.name) // CollectRows returns its error
		items, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return items, err
}

// Sessions implements [rotation.Service].
func (r *Role) Sessions(ctx context.Context) ([]string, error) {
	return r.list(ctx, `SELECT pid::text FROM pg_catalog.pg_stat_activity WHERE usename = $1`)
}

// End implements [rotation.Service].
func (r *Role) End(ctx context.Context, pids []string) error {
	return r.asRotator(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
			WHERE usename = $1 AND pid::text = ANY ($2::text[])`, r.name, pids)
		return err
	})
}

// Standby implements [rotation.Host].
func (r *Role) Standby(ctx context.Context, route int, password secret.Value) (standby bool, _ error) {
	err := r.asRole(ctx, route, password, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_catalog.pg_is_in_recovery()`).Scan(&standby)
	})
	return standby, err
}

// Clear implements [rotation.Host]. A role may end its own sessions, so the rotator needs no way in there.
func (r *Role) Clear(ctx context.Context, route int, password secret.Value) error {
	return r.asRole(ctx, route, password, func(ctx context.Context, conn *pgx.Conn) error {
		// The role can give itself defaults, and operators, that would hide a session.
		if _, err := conn.Exec(ctx, `BEGIN; SET LOCAL search_path = pg_catalog; SET LOCAL ROLE NONE`); err != nil {
			return err
		}
		const others = ` FROM pg_stat_activity WHERE usename = session_user AND pid <> pg_backend_pid()`
		var pids []int32
		if err := conn.QueryRow(ctx, `SELECT array_agg(pid)`+others).Scan(&pids); err != nil {
			return err
		}
		for { // until they are gone, or ctx ends
			left, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid)`+others+` AND pid = ANY ($1::int[])`, pids)
			if err != nil || left.RowsAffected() == 0 {
				return err
			}
			if _, err := conn.Exec(ctx, `SELECT pg_sleep(0.005), pg_stat_clear_snapshot()`); err != nil {
				return err
			}
		}
	})
}

// Bypasses implements [rotation.Host]. From version 16 a membership need not allow SET ROLE.
func (r *Role) Bypasses(ctx context.Context) ([]string, error) {
	return r.list(ctx, `SELECT rolname::text FROM pg_catalog.pg_roles
		WHERE rolcanlogin AND NOT rolsuper AND rolname <> $1::name AND (pg_has_role(oid, $1::name, 'USAGE') OR
		pg_has_role(oid, $1::name, CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END))
		ORDER BY 1`)
}
