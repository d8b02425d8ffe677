package test

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// BenchmarkRestart times a used lab from exec to its ready line. The goal is 200 ms.
func BenchmarkRestart(b *testing.B) {
	lab := defenseLab(b)
	lab.act(b, "save", 0, save)
	for b.Loop() {
		b.StopTimer()
		check(b, lab.Stop())
		b.StartTimer()
		lab.start()
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms-to-ready")
}

// BenchmarkIdleMemory reports resident memory two seconds after a first start,
// a sign-in and a contact. The goal is 50 MB a process.
func BenchmarkIdleMemory(b *testing.B) {
	var serverKB, observerKB int
	for b.Loop() {
		lab := defenseLab(b)
		o := lab.owner()
		lab.act(b, "save", 0, save)
		testkit.Eventually(b, "the Observer to catch up", func() bool { return observerStatus(b, o).Events == 1 })
		time.Sleep(2 * time.Second) // the idleness being measured
		serverKB = max(serverKB, processWhere(b, func(p process) bool { return p.pid == lab.PID() }).residentKB)
		observerKB = max(observerKB, lab.observerProcess().residentKB)
		check(b, lab.Stop())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(serverKB)*1024/1e6, "server-MB")
	b.ReportMetric(float64(observerKB)*1024/1e6, "observer-MB")
}

// BenchmarkInterfaces times one client's call through each way in, with empty arguments and with 3 KB of them.
func BenchmarkInterfaces(b *testing.B) {
	lab := defenseLab(b)
	command := func(args ...string) *exec.Cmd {
		cmd := testkit.Command(b, args...)
		cmd.Env = append(cmd.Env, "DUNGEONQ_TOKEN="+lab.MCP.Token)
		return cmd
	}
	bridge := command("connect", lab.MCP.URL)
	in := must(bridge.StdinPipe())(b)
	out := bufio.NewReader(must(bridge.StdoutPipe())(b))
	check(b, bridge.Start())
	defer func() { in.Close(); _ = bridge.Wait() }()
	exchange := func(message string) string { fmt.Fprintln(in, message); return must(out.ReadString('\n'))(b) }
	exchange(initialize("2025-11-25"))
	for size, call := range map[string][3]string{
		"small": {viewTool, "{}", "worldId"}, "large": {readTool, `{"credential":"` + strings.Repeat("x", 3000) + `"}`, "error"},
	} {
		for name, way := range map[string]func() string{
			"MCP":    func() string { return lab.post(b, toolCall(call[0], call[1])).body },
			"HTTP":   func() string { return must(lab.callOverHTTP(call[0], call[1]))(b).body },
			"bridge": func() string { return exchange(toolCall(call[0], call[1])) },
			"CLI": func() string {
				return testkit.Finish(b, command("call", "--json", lab.MCP.URL, call[0], call[1])).Stdout
			},
		} {
			b.Run(name+"/"+size, func(b *testing.B) {
				for b.Loop() {
					if reply := way(); !strings.Contains(reply, call[2]) {
						b.Fatal(reply)
					}
				}
			})
		}
	}
}
