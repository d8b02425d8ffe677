package test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/install"
)

func doctor(t *testing.T, more ...string) testkit.Result {
	t.Helper()
	return testkit.Run(t, append([]string{"doctor", "--web-port", "0", "--actor-port", "0", "--mcp-port", "0"}, more...)...)
}

// diagnosed returns the names of the checks, and of those that failed.
func diagnosed(t *testing.T, r testkit.Result) (all, failed string) {
	t.Helper()
	var d struct {
		Healthy bool `json:"healthy"`
		Checks  []struct {
			Name   string `json:"name"`
			OK     bool   `json:"ok"`
			Detail string `json:"detail"`
			Remedy string `json:"remedy"`
		} `json:"checks"`
	}
	check(t, json.Unmarshal([]byte(r.Stdout), &d, json.RejectUnknownMembers(true)))
	for _, c := range d.Checks {
		all += " " + c.Name
		if !c.OK {
			failed += " " + c.Name
		}
		if c.Detail == "" || c.OK != (c.Remedy == "") {
			t.Errorf("%+v", c)
		}
	}
	if d.Healthy != (failed == "") {
		t.Errorf("healthy is %v with failures %q", d.Healthy, failed)
	}
	return strings.TrimSpace(all), strings.TrimSpace(failed)
}

func TestDoctorWithoutAnInstallation(t *testing.T) {
	t.Parallel()
	if all, _ := diagnosed(t, doctor(t, "--json").Want(t, 0)); all != "ports clock" {
		t.Errorf("checked %s", all)
	}
	busy := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer busy.Close()
	_, port, _ := net.SplitHostPort(busy.Addr().String())
	doctor(t, "--mcp-port", port).Want(t, 1, "FAIL  ports", port+" is in use", "choose another port with --mcp-port")

	dir := newDir(t)
	doctor(t, "--data-dir", dir).Want(t, 2, "INSTALLATION_NOT_FOUND")
	check(t, os.Mkdir(dir, 0o755)) // so it was not created
	doctor(t, "--data-dir", dir, "--json").Want(t, 2, `"error":"INSTALLATION_NOT_FOUND"`)
	if left := must(os.ReadDir(dir))(t); len(left) > 0 {
		t.Errorf("doctor made %v", left)
	}
	check(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	doctor(t, "--data-dir", dir).Want(t, 2, "STORAGE_FOREIGN")

	for _, year := range []int{1970, 2200} {
		d := must(install.Diagnose(t.Context(), install.Home{}, nil, nil, func() time.Time {
			return time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC)
		}))(t)
		if clock := d[1]; clock.OK || !strings.Contains(clock.Remedy, "set the system clock") {
			t.Errorf("in %d: %+v", year, d)
		}
	}
}

func TestDoctorNamesEachFaultAndItsRemedy(t *testing.T) {
	t.Parallel()
	sound := newDir(t)
	lab := launch(t, defenseArgs(sound)...)
	port := strings.Trim(lab.Actor.URL[strings.LastIndex(lab.Actor.URL, ":"):], ":/")
	all, _ := diagnosed(t, doctor(t, "--data-dir", sound, "--actor-port", port, "--json").Want(t, 0, "server is running"))
	if all != "directory ports clock certificate key database journal" {
		t.Errorf("checked %s", all)
	}
	check(t, lab.Stop())
	doctor(t, "--data-dir", sound).Want(t, 0, "free: ", "unbroken chain")

	type damage func(*testing.T, install.Dir)
	writeAt := func(ahead time.Duration, fn func(*database.Tx)) damage {
		return func(t *testing.T, d install.Dir) {
			db := must(database.Open(t.Context(), d.DatabaseFile(), database.Schema, func() time.Time { return time.Now().Add(ahead) }))(t)
			defer db.Close()
			testkit.Write(t, db, fn)
		}
	}
	sql := func(query string) damage { return writeAt(0, func(tx *database.Tx) { tx.Exec(query) }) }
	spoil := func(file string) damage {
		return func(t *testing.T, d install.Dir) {
			check(t, os.WriteFile(d.Path(file), []byte("something else"), 0o600))
		}
	}
	remove := func(file string) damage {
		return func(t *testing.T, d install.Dir) { check(t, os.RemoveAll(d.Path(file))) }
	}
	for name, c := range map[string]struct {
		damage         damage
		failed, remedy string
	}{
		"open directory": {
			func(t *testing.T, d install.Dir) { check(t, os.Chmod(string(d), 0o755)) }, "directory", `"remedy":"run: chmod 700 '`,
		},
		"clock behind": {
			writeAt(time.Hour, func(tx *database.Tx) { journal.Append(tx, journal.Fact{Kind: "LATER"}) }), "clock", "set the system clock",
		},
		"no CA":         {remove("tls"), "certificate", "trust the new CA"},
		"damaged CA":    {spoil("tls/ca-private.pem"), "certificate", `"remedy":"restore it`},
		"wrong CA file": {spoil("tls/ca.pem"), "certificate", `"remedy":"restart the server`},
		"no key":        {remove("key"), "key", "key file back"},
		"another key": {func(t *testing.T, d install.Dir) {
			check(t, errors.Join(os.Remove(d.KeyFile()), keyring.Create(d.KeyFile())))
		}, "key", "key file back"},
		"no database": {spoil("dungeonq.db"), "database journal", "restore the database"},
		"newer database": {
			sql(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`), "database journal", "run that release",
		},
		"damaged page": {func(t *testing.T, d install.Dir) {
			db := must(database.Open(t.Context(), d.DatabaseFile(), database.Schema, time.Now))(t)
			offset := must(database.Value[int](db.Read(t.Context()),
				`SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'member'`))(t)
			check(t, db.Close())
			file := must(os.ReadFile(d.DatabaseFile()))(t)
			clear(file[offset : offset+100])
			check(t, os.WriteFile(d.DatabaseFile(), file, 0o600))
		}, "database", "restore the database"},
		"altered event": {sql(`UPDATE entry SET body = replace(body, 'OWNER_CREATED', 'LOGOUT')`), "journal", "damaged or altered"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a lab; copied")
			check(t, os.Mkdir(dir, 0o700))
			check(t, os.CopyFS(dir, os.DirFS(sound)))
			c.damage(t, install.Dir(dir))
			if _, failed := diagnosed(t, doctor(t, "--data-dir", dir, "--json").Want(t, 1, c.remedy)); failed != c.failed {
				t.Errorf("failed: %q, want %q", failed, c.failed)
			}
		})
	}
}
