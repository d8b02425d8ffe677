package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/respond/rotation"
)

// selectServer tells servers apart by when they started, which a promotion does not hide. Times are
// read as numbers, since a role can change how they are written.
const selectServer = `SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint::text,
	(extract(epoch FROM clock_timestamp()) * 1e6)::bigint,
	(SELECT setting::int FROM pg_settings WHERE name = 'authentication_timeout'),
	pg_is_in_recovery(), EXISTS (SELECT 1 FROM pg_stat_wal_receiver),
	coalesce(nullif(current_setting('cluster_name'), ''), 'walreceiver')`

// selectFollowers lists the standbys that stream from a server, and the slots of any that are not
// connected. Logical replication is left out, since it connects to a database and copies no
// passwords, and so are the backup tools. Only the address takes a privilege to see. A standby's own
// idle slots are left out too, because failover managers keep copies of the primary's there.
const selectFollowers = `
	SELECT r.application_name, coalesce(s.slot_name::text, ''), coalesce(host(r.client_addr), ''), true
	FROM pg_stat_replication r JOIN pg_stat_activity a ON a.pid = r.pid LEFT JOIN pg_replication_slots s ON s.active_pid = r.pid
	WHERE a.datid IS NULL AND r.application_name NOT IN ('pg_basebackup', 'pg_receivewal')
	UNION ALL
	SELECT '', slot_name::text, '', false FROM pg_replication_slots
	WHERE slot_type = 'physical' AND NOT active AND restart_lsn IS NOT NULL AND NOT pg_is_in_recovery()
	ORDER BY 1, 2, 3`

// Server implements [rotation.Cluster].
func (s *Service) Server(ctx context.Context, route int, c rotation.Credential) (rotation.Server, error) {
	var server rotation.Server
	describe := func(ctx context.Context, conn *pgx.Conn) error {
		var micros, seconds int64
		err := conn.QueryRow(ctx, selectServer).Scan(&server.ID, &micros, &seconds, &server.IsStandby, &server.IsStreaming, &server.Name)
		if err != nil {
			return err
		}
		server.Now, server.SignInTimeout = time.UnixMicro(micros), time.Duration(seconds)*time.Second
		rows, _ := conn.Query(ctx, selectFollowers) // CollectRows returns its error.
		server.Followers, err = pgx.CollectRows(rows, scanFollower)
		return err
	}
	var err error
	if route == 0 {
		err = s.asRotator(ctx, describe)
	} else {
		err = s.asRole(ctx, route, c, describe)
	}
	return server, err
}

func scanFollower(row pgx.CollectableRow) (rotation.Follower, error) {
	var name, slot, address string
	var f rotation.Follower
	if err := row.Scan(&name, &slot, &address, &f.Connected); err != nil {
		return f, err
	}
	if !f.Connected {
		f.Names, f.Label = []string{slot}, fmt.Sprintf("the standby of the idle replication slot %q", slot)
		return f, nil
	}
	f.Names, f.Label = []string{name}, fmt.Sprintf("the standby %q", text.Clip(name, 100))
	if address != "" {
		f.Label += " at " + address
	}
	if slot != "" {
		f.Names = append(f.Names, slot)
		f.Label += fmt.Sprintf(" on the slot %q", slot)
	}
	return f, nil
}
