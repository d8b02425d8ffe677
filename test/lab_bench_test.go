package test

import (
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/testkit"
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
