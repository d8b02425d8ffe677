package test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

const oldPassword = `p@/:#%'{x}`

// A decider is an Owner with a second factor. Recovery codes spare a test the wait for a new one-time code.
type decider struct {
	*drive.Owner
	t        testing.TB
	password string
	codes    []string
}

type recovery struct {
	Codes []string `json:"recoveryCodes"`
}

func enrol(t testing.TB, o *drive.Owner, password string) *decider {
	key := must(drive.Post[form](t.Context(), o.Client, "/account/totp", form{"password": password}))(t)["secret"]
	codes := must(drive.Post[recovery](t.Context(), o.Client, "/account/totp/confirm",
		form{"otp": must(totp.GenerateCode(key, time.Now()))(t)}))(t)
	return &decider{o, t, password, codes.Codes}
}

func (d *decider) otp() (code string) {
	if len(d.codes) <= 2 {
		d.codes = must(drive.Post[recovery](d.t.Context(), d.Client, "/account/recovery-codes",
			form{"password": d.password, "otp": d.codes[0]}))(d.t).Codes
	}
	code, d.codes = d.codes[0], d.codes[1:]
	return code
}

func (d *decider) decide(r record.Request, move string) (record.Request, error) {
	return drive.Post[record.Request](d.t.Context(), d.Client, "/requests/"+r.ID+"/"+move,
		form{"password": d.password, "otp": d.otp(), "manifestDigest": r.ManifestDigest})
}

func (d *decider) ask() record.Request {
	d.t.Helper()
	return must(drive.Post[record.Request](d.t.Context(), d.Client, "/requests", form{"target": "db"}))(d.t)
}

func (d *decider) approved() record.Request {
	d.t.Helper()
	return must(d.decide(d.ask(), "approve"))(d.t)
}

func (d *decider) get(id string) record.Request {
	return must(drive.Get[record.Request](d.t.Context(), d.Client, "/requests/"+id))(d.t)
}

// rotate runs a drill, and wants it to end in this state, saying these things.
func (d *decider) rotate(state record.State, says ...string) record.Request {
	d.t.Helper()
	r := d.approved()
	_, err := d.Move(d.t.Context(), r.ID, "apply")
	r = d.get(r.ID)
	all := fmt.Sprint(err, r.Note, r.Findings)
	for _, text := range append(says, "") {
		if r.State != state || !strings.Contains(all, text) {
			d.t.Fatalf("want %s and %q, got %s: %s", state, text, r.State, all)
		}
	}
	return r
}

// follow goes on with the same session after a restart.
func (d *decider) follow(s *running) {
	next := must(drive.NewOwner(s.Owner))(d.t)
	check(d.t, next.Login(d.t.Context(), drive.Credentials{Username: s.Owner.Username, Password: d.password, OTP: d.codes[0]}))
	d.Owner, d.codes = next, d.codes[1:]
}

// An application's role, with its password in a file, under a rotator that is no superuser.
type application struct {
	*testkit.Cluster
	t          testing.TB
	role, file string
}

var roles atomic.Int64

func newApplication(t testing.TB, c *testkit.Cluster) *application {
	a := &application{c, t, fmt.Sprint("app", roles.Add(1)), file(t, "password", oldPassword+"\n")}
	c.SQL(`CREATE ROLE %[1]s LOGIN;
		CREATE ROLE %[1]s_rotator LOGIN CREATEROLE PASSWORD 'rotator' IN ROLE pg_signal_backend;
		GRANT %[1]s TO %[1]s_rotator WITH ADMIN OPTION`,
		a.role)
	a.setPassword(oldPassword)
	return a
}

func (a *application) setPassword(password string) {
	a.SQL(`SET log_statement = none; ALTER ROLE %s PASSWORD $$%s$$`, a.role, password)
}

// target configures it, with more fields.
func (a *application) target(more string) string {
	if !strings.Contains(more, "store:") {
		more += fmt.Sprintf(" store: {kind: file, path: %q}", a.file)
	}
	return fmt.Sprintf("targets: [{name: db, kind: postgres, adminUrl: %q, role: %s, timeout: 1s, %s}]\n",
		a.URL(a.role+"_rotator:rotator"), a.role, more)
}

func (a *application) stored() string {
	return strings.TrimSuffix(string(must(os.ReadFile(a.file))(a.t)), "\n")
}

func (a *application) signIn(password string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(a.t.Context(), a.URL(url.UserPassword(a.role, password).String()))
	if err == nil {
		a.t.Cleanup(func() { conn.Close(a.t.Context()) })
	}
	return conn, err
}

// rotated fails unless the stored password works, and the earlier one does not.
func (a *application) rotated(earlier string) {
	a.t.Helper()
	must(a.signIn(a.stored()))(a.t)
	if _, err := a.signIn(earlier); err == nil || !strings.Contains(err.Error(), "authentication failed") {
		a.t.Fatalf("the earlier password: %v", err)
	}
}

// pooler starts PgBouncer with this file of users.
func (a *application) pooler(users, settings string) (pooler *exec.Cmd, port string, restart func()) {
	port = testkit.FreePort(a.t)
	check(a.t, os.WriteFile(users+".ini", fmt.Appendf(nil, "[databases]\n* = host=127.0.0.1 port=%s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = %s\n%s\n",
		a.Port, port, users, settings), 0o644))
	start := func() *exec.Cmd {
		cmd := testkit.Unprivileged(testkit.Need(a.t, "pgbouncer"), users+".ini")
		daemon(a.t, cmd, port)
		return cmd
	}
	pooler = start()
	return pooler, port, func() {
		check(a.t, pooler.Process.Kill())
		_ = pooler.Wait()
		pooler = start()
	}
}

func protect(t testing.TB, yaml string) (*running, *decider) {
	s := serve(t, "%s", yaml)
	return s, enrol(t, s.owner(), s.password)
}

// relay forwards connections to a local port, calling before for each.
func relay(t testing.TB, port string, before func()) string {
	return forward(t, port, before, func(server io.Writer) io.Writer { return server })
}

// relayThrough forwards connections to a local port, and passes what each client sends through a filter.
func relayThrough(t testing.TB, port string, filter func(server io.Writer) io.Writer) string {
	return forward(t, port, func() {}, filter)
}

func forward(t testing.TB, port string, before func(), filter func(io.Writer) io.Writer) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { l.Close() })
	go func() {
		for in, err := l.Accept(); err == nil; in, err = l.Accept() {
			before()
			if out, err := net.Dial("tcp", "127.0.0.1:"+port); err != nil {
				in.Close()
			} else {
				go func() { _, _ = io.Copy(filter(out), in); out.Close() }()
				go func() { _, _ = io.Copy(in, out); in.Close() }()
			}
		}
	}()
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

// pooled is the application as seen through a PgBouncer that asks the server for passwords.
func (a *application) pooled(settings string) (through *application, restart func()) {
	users := filepath.Join(a.Dir, a.role)
	check(a.t, os.WriteFile(users, []byte(`"root" "x"`), 0o644))
	_, port, restart := a.pooler(users, "auth_user = root\n"+settings)
	return &application{&testkit.Cluster{Port: port}, a.t, a.role, a.file}, restart
}
