package test

import (
	"golang.org/x/sys/unix"

	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// A service is a directory that a script answers for: the secrets that it accepts, and its open sessions.
type service struct {
	t   *testing.T
	dir string
}

const serviceScript = `cd "$SERVICE"; asked=$(cat); secret=$(echo "$asked" | sed -n 's/.*"secret":"\([^"]*\)".*/\1/p')
case $asked in
*'"action":"login"'*) echo >>logins; grep -qxe "$secret" secret lagging && more=',"accepted":true' || more=',"accepted":false' ;;
*'"action":"set"'*) echo "$secret" >secret ;;
*'"action":"sessions"'*) more=",\"sessions\":[$(cat sessions)]" ;;
*'"action":"end"'*) : >sessions ;;
esac
echo "{\"ok\":true$more}"`

func newService(t *testing.T) service {
	s := service{t, t.TempDir()}
	for name, text := range map[string]string{
		"script": serviceScript, "secret": "old", "store": "old", "lagging": "", "sessions": `"first"`,
	} {
		s.set(name, text)
	}
	return s
}

func (s service) set(name, text string) {
	check(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s service) target(more string) string {
	return fmt.Sprintf("targets: [{name: db, kind: exec, command: [sh, %s/script], env: {SERVICE: %[1]s}, "+
		"store: {kind: file, path: %[1]s/store}, %s}]\n", s.dir, more)
}

// reconciled wants a request to stay unknown when it is only looked at again.
func (d *approver) reconciled(r record.Request, says string) record.Request {
	d.t.Helper()
	if r = must(d.Move(d.t.Context(), r.ID, "reconcile"))(d.t); r.State != record.Unknown || !strings.Contains(r.Note, says) {
		d.t.Fatalf("%s: %s", r.State, r.Note)
	}
	return r
}

func TestASessionOpenedWhileTheOldSecretLingeredIsEnded(t *testing.T) {
	t.Parallel()
	testkit.Smoke(t)
	svc := newService(t)
	svc.set("lagging", "old")
	_, d := serveWithApprover(t, svc.target(""))
	r := d.rotate(record.Unknown, "still accepted")
	svc.set("sessions", `"late"`)
	svc.set("lagging", "")
	r = must(d.decide(d.reconciled(r, "resume to end them: late"), "resume"))(t)
	if r.State != record.Completed || !slices.Contains(r.Findings, "The earlier sessions that db listed (1) are gone.") {
		t.Errorf("%+v", r)
	}
}

func TestAHealthyConsumerMustStillBeReloaded(t *testing.T) {
	t.Parallel()
	shop := newReceiver(t, 200)
	_, d := serveWithApprover(t, newService(t).target("consumers: [{name: shop, reload: ['false'], health: '"+shop.URL+"'}]"))
	d.reconciled(d.rotate(record.Unknown), "the consumer shop was reloaded")
}

func TestAnApprovalDoesNotFollowEnvToAnotherService(t *testing.T) {
	t.Parallel()
	svc := newService(t)
	s, d := serveWithApprover(t, svc.target(""))
	r := d.approved()
	s.restart()
	if d.signInAgain(s); d.get(r.ID).State != record.Approved {
		t.Fatal("a restart alone fenced it")
	}
	s.reconfigure("SERVICE: "+svc.dir, "SERVICE: "+newService(t).dir)
	d.signInAgain(s)
	_, err := d.Move(t.Context(), r.ID, "apply")
	wantRefusal(t, err, "REQUEST_FENCED")
}

func TestARestoreCountsAnUnknownClaimOnce(t *testing.T) {
	t.Parallel()
	svc, backup := newService(t), filepath.Join(t.TempDir(), "backup.db")
	svc.set("lagging", "old")
	s, d := serveWithApprover(t, svc.target(""))
	d.rotate(record.Unknown)
	s.cli("backup", "--out", backup).Want(t, 0)
	check(t, s.Stop())
	s.cli("restore", backup).Want(t, 0)
	s.start()
	if _, all := filesIn(t, s.export()); !strings.Contains(all, `{"generation":1,"storedGeneration":1}`) {
		t.Error("the target was not read back at generation 1")
	}
}

func TestAnOpenPageDoesNotKeepFailingToSignIn(t *testing.T) {
	t.Parallel()
	svc := newService(t)
	svc.set("store", "stale")
	s, d := serveWithApprover(t, svc.target(""))
	path := "/requests/" + d.request().ID
	testkit.Eventually(t, "a preview", func() bool { return strings.Contains(s.page(d.Owner, path), "already refused") })
	svc.set("sessions", `"a","b"`)
	testkit.Eventually(t, "the next preview", func() bool { return strings.Contains(s.page(d.Owner, path), "will be ended: 2") })
	if logins := len(must(os.ReadFile(filepath.Join(svc.dir, "logins")))(t)); logins != 1 {
		t.Errorf("%d logins", logins)
	}
}

func TestAStoreKeepsItsAccessList(t *testing.T) {
	t.Parallel()
	svc := newService(t)
	store := filepath.Join(svc.dir, "store")
	// The owner may write, and user 65534 may read, as the kernel encodes it.
	const name, list = "system.posix_acl_access", "\x02\x00\x00\x00" +
		"\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\xfe\xff\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	if err := unix.Setxattr(store, name, []byte(list), 0); err != nil {
		t.Skipf("the temporary directory takes no access lists: %v", err)
	}
	_, d := serveWithApprover(t, svc.target(""))
	d.rotate(record.Completed)
	kept := make([]byte, 100)
	if n := must(unix.Getxattr(store, name, kept))(t); string(kept[:n]) != list {
		t.Errorf("%q", kept[:n])
	}
}

func TestAMendedConfigurationKeepsTheFindings(t *testing.T) {
	t.Parallel()
	s, d := serveWithApprover(t, newService(t).target("consumers: [{name: shop, reload: ['false']}]"))
	r := d.rotate(record.Unknown)
	s.reconfigure("'false'", "'true'")
	d.signInAgain(s)
	if after := d.reconciled(r, "abandon this request and make another"); !slices.Equal(after.Findings, r.Findings) {
		t.Error(after.Findings)
	}
	must(d.decide(r, "abandon"))(t)
	d.rotate(record.Completed)
}
