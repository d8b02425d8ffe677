package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dungeonq/dungeonq/internal/target"
)

// Inspect implements [rotation.Service]. A missing privilege is given as the statement that grants it.
func (r *Role) Inspect(ctx context.Context) []target.Precondition {
	var (
		me, role, sessions                                                          string
		super, createRole, admin, signal, standby, canLogin, expired, above, isSelf bool
	)
	err := r.asRotator(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT quote_ident(me.rolname), quote_ident(r.rolname), me.rolsuper, me.rolcreaterole,
			version < 160000 OR pg_has_role(r.oid, 'MEMBER WITH ADMIN OPTION'),
			pg_has_role('pg_signal_backend', 'USAGE') OR pg_has_role(r.oid, 'USAGE'),
			pg_is_in_recovery(), r.rolcanlogin, coalesce(r.rolvaliduntil < now(), false),
			r.rolsuper OR r.rolreplication AND version < 160000, r.oid = me.oid,
			(SELECT coalesce(string_agg(pid::text, ', '), 'none') FROM (SELECT pid
			FROM pg_catalog.pg_stat_activity WHERE usename = r.rolname LIMIT 20) open)
			FROM pg_catalog.pg_roles me, pg_catalog.pg_roles r, CAST(current_setting('server_version_num') AS int) version
			WHERE me.rolname = current_user AND r.rolname = $1`, r.name).
			Scan(&me, &role, &super, &createRole, &admin, &signal, &standby, &canLogin, &expired, &above, &isSelf, &sessions)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		err = fmt.Errorf("there is no role %q; names are case-sensitive here", r.name)
	}
	all := []target.Precondition{target.Holds("the rotator signs in and finds the role", err)}
	if err != nil {
		return all
	}
	need := func(name string, ok bool, remedy string, args ...any) {
		all = append(all, target.Precondition{Name: name, OK: ok})
		if !ok {
			all[len(all)-1].Detail = fmt.Sprintf(remedy, args...)
		}
	}
	need("the server takes writes", !standby, "it is a standby; point adminUrl at the primary")
	need("the role can sign in", canLogin && !expired, "run: ALTER ROLE %s LOGIN VALID UNTIL 'infinity';", role)
	need("the role is within the rotator's reach", !isSelf && (super || !above),
		"it is the rotator itself, or only a superuser can change it; use a plain role for the application")
	need("the rotator may alter roles", super || createRole, "run: ALTER ROLE %s CREATEROLE;", me)
	need("the rotator may alter this role", super || admin, "run: GRANT %s TO %s WITH ADMIN TRUE, INHERIT FALSE, SET FALSE;", role, me)
	need("the rotator may end its sessions", super || signal,
		"they would survive (open now: %s); run: GRANT pg_signal_backend TO %s;", sessions, me)
	return all
}
