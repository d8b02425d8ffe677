package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target/rotation"
)

// Hold implements [rotation.Host].
func (r *Role) Hold(ctx context.Context, route int, password secret.Value) (rotation.Session, error) {
	conn, err := r.connect(ctx, route, password)
	if err != nil {
		return nil, err
	}
	return session{conn}, nil
}

type session struct{ conn *pgx.Conn }

func (s session) Gone(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, rotation.CallLimit)
	defer cancel()
	err := s.conn.Ping(ctx)
	// 57P05 is the server's idle_session_timeout. PgBouncer names its setting instead.
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == "57P05" || strings.Contains(e.Message, "idle_timeout")) {
		return false, rotation.ErrIdle
	}
	if err != nil && s.conn.IsClosed() && ctx.Err() == nil {
		return true, nil
	}
	return false, err
}

func (s session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.conn.Close(ctx)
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

// Standby implements [rotation.Host]. Servers are told apart by when they started, which a promotion does not hide.
func (r *Role) Standby(ctx context.Context, route int, password secret.Value) (bool, error) {
	var there, primary time.Time
	started := func(at *time.Time) func(context.Context, *pgx.Conn) error {
		return func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `SELECT pg_catalog.pg_postmaster_start_time()`).Scan(at)
		}
	}
	if err := cmp.Or(r.asRole(ctx, route, password, started(&there)), r.asRotator(ctx, started(&primary))); err != nil {
		return false, err
	}
	return !there.Equal(primary), nil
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
