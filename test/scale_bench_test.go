package test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/detect/plant"
	"github.com/dungeonq/dungeonq/internal/install"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (s *instance) megabytes() float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID())))(s.t)
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64))(s.t) / 1024
}

func BenchmarkLargeInstallation(b *testing.B) {
	s := serveOnSQLite(b, syntheticTarget+"limits: {calls: 1000000000, callsPerIncident: 1000000000}")
	token := s.plant("ci").Token
	s.useBait()
	at := onlyIncident(b, s.owner())
	check(b, s.Stop())
	i := must(install.Home{Dir: install.Dir(s.DataDir)}.Open(b.Context()))(b)
	inventory := []byte("name\n")
	for n := range 10_000 {
		inventory = fmt.Appendf(inventory, "host-%d\n", n)
	}
	must(plant.NewPlanter(i.DB, i.Ring, server.NewRegistry().Decoys).Load(b.Context(), auth.Host{}, inventory))(b)
	storeCalls(b, i, at, scaled(1_000_000, 10_000_000))
	check(b, i.Close())
	for b.Loop() {
		started := time.Now()
		s.start()
		b.ReportMetric(time.Since(started).Seconds()*1000, "start-ms")
		o := s.owner()
		for path := range strings.FieldsSeq("/ /incidents /incidents/" + at.ID +
			" /decoys /requests /targets /alerts /journal /journal?q=absent /members") {
			started = time.Now()
			s.page(o, path)
			b.ReportMetric(time.Since(started).Seconds()*1000, strings.Replace(path, at.ID, "ID", 1)+"-ms")
		}
		s.MCP.Token = token
		length, flood := time.Duration(scaled(20, 600))*time.Second, sync.WaitGroup{}
		for started = time.Now(); time.Since(started) < length; flood.Wait() {
			for range 64 {
				flood.Go(func() {
					for until := time.Now().Add(length / 4); time.Now().Before(until); {
						s.viewed()
					}
				})
			}
			r := must(drive.Post[record.Request](b.Context(), s.owner().Client, "/requests", form{"target": "db"}))(b)
			s.approve(o, r)
			if must(o.Move(b.Context(), r.ID, "apply"))(b).State != record.Completed {
				b.Error("the flood stopped a rotation")
			}
			b.Logf("%.0f MB after %.0f s", s.megabytes(), time.Since(started).Seconds())
		}
		check(b, s.Stop())
	}
}
