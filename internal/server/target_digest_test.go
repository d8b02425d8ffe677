package server

import (
	"slices"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const (
	postgresTarget = `{name: db, kind: postgres, approvals: 2, adminUrl: "postgres://rotator:pw@db.internal:5433/admin?sslmode=require",
  role: app, database: orders, probe: SELECT 2, routes: [pooler.internal:6432, "postgres://standby.internal/reports"], timeout: 9s,
  store: {kind: vault, url: "https://vault.internal", token: t, mount: kv, path: orders, field: pw, namespace: shop},
  consumers: [{name: pooler, reload: [systemctl, restart, pgbouncer]}, {name: shop, health: "https://shop.internal/health"}]}`
	execTarget = `{name: cache, kind: exec, command: [./rotate, --all], env: {HOST: cache.internal}, store: {kind: file, path: password}}`
)

func describe(t *testing.T, yaml string) target.Description {
	t.Helper()
	c, err := config.Parse("dungeonq.yaml", []byte("targets: ["+yaml+"]"))
	if err != nil {
		t.Fatal(err)
	}
	targets, err := NewRegistry().LoadTargets(c)
	if err != nil {
		t.Fatal(err)
	}
	return targets[0].Describe()
}

// These are the digests that the first release gives. If one changes, an upgrade fences open requests and strands claims.
func TestATargetsDigestIsTheReleasedOne(t *testing.T) {
	for yaml, want := range map[string]string{
		postgresTarget: "9bfb87c7808f807df16a262bd5ccf5e82391881ea6e196c73efc8cfeb85e0ced",
		execTarget:     "8242579bff3bad2b4ede844b0c79890f0cc15339988eb04ae913ed010af316f6",
	} {
		if got := describe(t, yaml).ConfigDigest; got != want {
			t.Errorf("%.12s has the digest %s, want %s", yaml, got, want)
		}
	}
}

func TestWhatChangesATargetsDigest(t *testing.T) {
	before := describe(t, postgresTarget).ConfigDigest
	for _, c := range []struct {
		from, to          string
		same, claimGoesOn bool
	}{
		{from: "rotator:pw", to: "rotator:other", same: true},
		{from: "token: t", to: "token: u", same: true},
		{from: "timeout: 9s", to: "standbysWithoutClients: [archive]", same: true},
		{from: "routes: [", to: "routes: [first.internal, second.internal, ", claimGoesOn: true},
		{from: `reports"]`, to: `reports", last.internal]`, claimGoesOn: true},
		{from: "pooler.internal:6432, ", to: ""},
		{from: "db.internal", to: "other.internal"},
		{from: "role: app", to: "role: other"},
		{from: "field: pw", to: "field: other"},
		{from: "shop.internal", to: "other.internal"},
	} {
		after := describe(t, strings.Replace(postgresTarget, c.from, c.to, 1))
		if same, goesOn := after.ConfigDigest == before, slices.Contains(after.DigestsWithFewerRoutes, before); same != c.same ||
			goesOn != c.claimGoesOn {
			t.Errorf("with %q for %q, the digest is the same: %v; a claim goes on: %v", c.to, c.from, same, goesOn)
		}
	}
}
