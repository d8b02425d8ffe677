package test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

// storeCalls records calls under an incident through the server's own write path, without the network.
func storeCalls(b testing.TB, i *server.Installation, at incident.Incident, n int) {
	book := incident.Book{Outbox: i.Outbox, Policy: incident.Policy{CallsPerIncident: 1 << 40, Calls: 1 << 40}}
	for ; n > 0; n -= 5000 {
		testkit.Write(b, i.DB, func(tx *store.Tx) {
			for range min(n, 5000) {
				book.Record(tx, incident.At(tx, at.DecoyID), incident.NewCall(record.Call{
					Client: "claude-code/2.1.0", Decoy: at.Decoy, Incident: at.ID, Outcome: record.OK,
					Peer: "10.20.30.40", Source: "10.20.30.40", Tool: viewTool, Via: "mcp",
				}, "{}"))
			}
		})
	}
	must(i.Notary.Sign(b.Context()))(b)
}

// measure reports a command's time and peak memory. A child inherits its parent's peak, so this process stays small.
func measure(b *testing.B, name string, args ...string) {
	cmd, started := testkit.Command(b, args...), time.Now()
	testkit.Finish(b, cmd).Want(b, 0)
	b.ReportMetric(time.Since(started).Seconds(), name+"-s")
	b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, name+"-MB")
}

func BenchmarkMillionCalls(b *testing.B) {
	lab := defenseLab(b)
	lab.post(b, toolCall(viewTool, "{}"))
	at := onlyIncident(b, lab.owner())
	check(b, lab.Stop())
	i := must(server.Home{Dir: server.Dir(lab.DataDir)}.Open(b.Context()))(b)
	storeCalls(b, i, at, 1_000_000)
	check(b, i.Close())
	key, out := keyFile(b, lab.DataDir), newDir(b)
	for b.Loop() {
		measure(b, "export", "export", "--data-dir", lab.DataDir, "--incident", at.ID, "--out", out)
		measure(b, "verify", "verify", out, "--key", key)
		measure(b, "report", "report", out, "--out", out+".html")
		measure(b, "doctor", "doctor", "--data-dir", lab.DataDir, "--web-port", "0", "--actor-port", "0", "--mcp-port", "0")
		check(b, os.RemoveAll(out))
		started := time.Now()
		lab.start()
		b.ReportMetric(float64(time.Since(started).Milliseconds()), "start-ms")
		check(b, lab.Stop())
	}
}
