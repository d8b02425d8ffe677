package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"

	"github.com/dungeonq/dungeonq/test/fixture"
)

// unportable matches the lines of a dump that only psql understands, or that PostgreSQL 15 does not.
var unportable = regexp.MustCompile(`(?m)^(\\(un)?restrict |SET transaction_timeout ).*\n`)

// makePostgres makes the same installation on PostgreSQL, with a postgres target as well.
// It uses the throwaway cluster of scripts/with-postgres.sh.
func makePostgres(m *maker) {
	port := os.Getenv("DUNGEONQ_TEST_POSTGRES_PORT")
	if port == "" {
		m.Fatalf("There is no PostgreSQL server to use. Run this through scripts/upgrade-fixtures.sh.")
	}
	superuser := fmt.Sprintf("postgres://root@127.0.0.1:%s/postgres?sslmode=disable", port)
	database := fmt.Sprintf("postgres://root@127.0.0.1:%s/dungeonq?sslmode=disable", port)
	fixture.RunSQL(m, superuser, "CREATE DATABASE dungeonq")
	// That cluster trusts everyone, and a rotation needs one that asks for passwords.
	fixture.RunSQL(m, superuser, `DO $$ BEGIN EXECUTE format(
		$copy$COPY (VALUES ('host all root 127.0.0.1/32 trust'), ('host all all 127.0.0.1/32 scram-sha-256')) TO %L$copy$,
		current_setting('hba_file')); END $$; SELECT pg_reload_conf()`)
	fixture.CreateTargetRoles(m, superuser, firstSecret)
	fixture.RelayTarget(m, port)
	m.write("targets/orders-db/store", []byte(firstSecret))

	m.program.Env = append(m.program.Env, fixture.DatabaseVariable+"="+database)
	m.makeInstallation(slices.Concat(m.embedded("dungeonq.yaml"), m.embedded("postgres.yaml")), "orders-db")

	dump := exec.Command("pg_dump", "--column-inserts", "--no-owner", "--no-privileges", database)
	dump.Stderr = os.Stderr
	statements, err := dump.Output()
	fixture.Check(m, "run pg_dump", err)
	m.write("database.sql", unportable.ReplaceAll(statements, nil))
}
