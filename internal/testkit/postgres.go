package testkit

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

// nobody is the user and group of a server that root starts.
const nobody = 65534

// Unprivileged returns a command for a server that will not run as root.
func Unprivileged(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// A Cluster is a PostgreSQL server of the test's own. Its superuser is "root", with no password.
type Cluster struct {
	Port, Dir string // Dir holds "log", and is open to an [Unprivileged] program
	t         testing.TB
	command   []string
	process   *exec.Cmd
}

// Postgres starts the named server program with these settings.
func Postgres(t testing.TB, program string, settings ...string) *Cluster {
	t.Helper()
	server, err := filepath.EvalSymlinks(Need(t, program))
	c := &Cluster{t: t, Port: FreePort(t)}
	c.must(err)
	c.Dir, err = os.MkdirTemp("", "postgres") //nolint:usetesting // another user must get in
	c.must(err)
	t.Cleanup(func() { c.Stop(); os.RemoveAll(c.Dir) })
	c.must(os.Chmod(c.Dir, 0o777)) //nolint:gosec // for that user
	data := filepath.Join(c.Dir, "data")
	Finish(t, Unprivileged(filepath.Join(filepath.Dir(server), "initdb"), "-D",
		data, "-U", "root", "-E", "UTF8", "--locale=C", "--no-sync")).Want(t, 0)
	c.must(os.WriteFile(filepath.Join(data, "pg_hba.conf"),
		[]byte("host all,replication root,trusted 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"), 0o600))
	c.command = []string{server, "-D", data, "-p", c.Port, "-h", "127.0.0.1", "-k", "", "-c", "shared_buffers=32MB"}
	for _, s := range settings {
		c.command = append(c.command, "-c", s)
	}
	c.Start()
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Start starts a stopped server.
func (c *Cluster) Start() {
	log, err := os.OpenFile(filepath.Join(c.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	c.must(err)
	defer log.Close()
	c.process = Unprivileged(c.command[0], c.command[1:]...)
	c.process.Stderr = log
	c.must(c.process.Start())
	Eventually(c.t, "PostgreSQL to start", func() bool {
		conn, err := pgx.Connect(context.Background(), c.URL("root"))
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Stop stops it at once, as in a crash.
func (c *Cluster) Stop() {
	if c.process != nil {
		_ = c.process.Process.Signal(syscall.SIGQUIT)
		_ = c.process.Wait()
		c.process = nil
	}
}

// URL takes "user" or "user:password".
func (c *Cluster) URL(user string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%s/postgres?sslmode=disable", user, c.Port)
}

// SQL runs statements as the superuser.
func (c *Cluster) SQL(format string, args ...any) {
	c.t.Helper()
	conn, err := pgx.Connect(context.Background(), c.URL("root"))
	c.must(err)
	defer conn.Close(context.Background())
	_, err = conn.Exec(context.Background(), fmt.Sprintf(format, args...))
	c.must(err)
}

// SuiteDatabase returns the URL of a new database when the suite is being run on PostgreSQL, and otherwise "".
func SuiteDatabase(t testing.TB) string {
	port := os.Getenv("DUNGEONQ_TEST_POSTGRES_PORT")
	if port == "" {
		return ""
	}
	return (&Cluster{t: t, Port: port}).Database()
}

// Database makes an empty database, and returns its URL.
func (c *Cluster) Database() string {
	name := "test" + strings.ToLower(rand.Text())
	c.SQL("CREATE DATABASE %s", name)
	return strings.Replace(c.URL("root"), "/postgres?", "/"+name+"?", 1)
}

// Standby starts a streaming copy of the server, with these settings.
func (c *Cluster) Standby(settings ...string) *Cluster {
	c.t.Helper()
	s := &Cluster{t: c.t, Port: FreePort(c.t), Dir: c.Dir}
	server, data := c.command[0], filepath.Join(c.Dir, "standby"+s.Port)
	Finish(c.t, Unprivileged(filepath.Join(filepath.Dir(server), "pg_basebackup"),
		"-d", c.URL("root"), "-D", data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")).Want(c.t, 0)
	s.command = []string{server, "-D", data, "-p", s.Port, "-h", "127.0.0.1", "-k", ""}
	for _, setting := range settings {
		s.command = append(s.command, "-c", setting)
	}
	c.t.Cleanup(s.Stop)
	s.Start()
	return s
}

// Admit replaces the lines of pg_hba.conf that apply to everyone but the superuser, and restarts the server.
func (c *Cluster) Admit(lines ...string) {
	c.t.Helper()
	text := "host all,replication root 127.0.0.1/32 trust\n" + strings.Join(lines, "\n") + "\n"
	c.must(os.WriteFile(filepath.Join(c.Dir, "data", "pg_hba.conf"), []byte(text), 0o600))
	c.Stop()
	c.Start()
}

// OfferTLS gives the server a certificate for 127.0.0.1, from its next start on, and returns the file that verifies it.
func (c *Cluster) OfferTLS() (caFile string) {
	c.t.Helper()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	c.must(err)
	for name, block := range map[string]*pem.Block{
		"server.crt": {Type: "CERTIFICATE", Bytes: donor.Certificate().Raw},
		"server.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		path := filepath.Join(c.Dir, "data", name)
		c.must(os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
		if os.Geteuid() == 0 {
			c.must(os.Chown(path, nobody, nobody))
		}
	}
	c.command = append(c.command, "-c", "ssl=on")
	return filepath.Join(c.Dir, "data", "server.crt")
}
