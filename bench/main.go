// Command bench compares DungeonQ with an empty MCP tool, on loopback. `make bench` runs it.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
)

var (
	binary = flag.String("binary", "./dungeonq", "the program to measure")
	length = flag.Duration("time", 1500*time.Millisecond, "of one measurement")
	rounds = flag.Int("rounds", 3, "interleaved measurements of each candidate")
	asJSON = flag.Bool("json", false, "print JSON")
)

// A row holds medians. Ratio is to the baseline with as many clients, in the same round.
type row struct {
	Name    string  `json:"name"`
	Clients int     `json:"clients"`
	Rate    float64 `json:"callsPerSecond"`
	Ratio   float64 `json:"ratio"`
	P99     float64 `json:"p99Ms"`
	Memory  float64 `json:"peakMB"`
}

type candidate struct {
	name    string
	clients int
	steps   bool
	*subject
	seen []row
}

func must[T any](v T, err error) T {
	if err != nil {
		cleanUp()
		log.Fatal(err)
	}
	return v
}

// started is how to undo each thing that was.
var started []func()

var cleanUp = sync.OnceFunc(func() {
	for _, stop := range slices.Backward(started) {
		stop()
	}
})

func median(rows []row, of func(row) float64) float64 {
	return of(slices.SortedFunc(slices.Values(rows), func(a, b row) int { return cmp.Compare(of(a), of(b)) })[len(rows)/2])
}

func main() {
	flag.Parse()
	if flag.Arg(0) == "baseline" {
		serveBaseline()
		return
	}
	dir := must(os.MkdirTemp("", "bench"))
	started = append(started, func() { os.RemoveAll(dir) })
	defer cleanUp()
	empty := startBaseline()
	small := start(filepath.Join(dir, "small"), "", 1)
	large := start(filepath.Join(dir, "large"), "", 10)
	all := []*candidate{
		{name: "baseline", clients: 16, subject: empty},
		{name: "view, SQLite", clients: 16, subject: small},
		{name: "baseline", clients: 64, subject: empty},
		{name: "view, SQLite", clients: 64, subject: small},
		{name: "view, SQLite, ten times the data", clients: 64, subject: large},
		{name: "steps, SQLite", clients: 64, steps: true, subject: small},
		{name: "steps, SQLite, ten times the data", clients: 64, steps: true, subject: large},
	}
	if port := os.Getenv("DUNGEONQ_TEST_POSTGRES_PORT"); port != "" {
		shared := start(filepath.Join(dir, "shared"), "database: postgres://root@127.0.0.1:"+port+"/postgres?sslmode=disable", 1)
		all = append(all, &candidate{name: "view, PostgreSQL", clients: 64, subject: shared})
	}
	for range *rounds {
		var baseline float64
		for _, c := range all {
			r := c.measure()
			if c.subject == empty {
				baseline = r.Rate
			}
			r.Ratio = r.Rate / baseline
			c.seen = append(c.seen, r)
		}
	}
	report(all, syncLatency(dir))
}

func report(all []*candidate, syncMs float64) {
	var rows []row
	for _, c := range all {
		rows = append(rows, row{
			c.name, c.clients, median(c.seen, func(r row) float64 { return r.Rate }),
			median(c.seen, func(r row) float64 { return r.Ratio }),
			median(c.seen, func(r row) float64 { return r.P99 }), c.seen[len(c.seen)-1].Memory,
		})
	}
	if *asJSON {
		fmt.Printf("{\"syncMs\":%.2f,\"rows\":%s}\n", syncMs, canon.JSON(rows))
		return
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\tclients\tcalls/s\tratio\tp99 ms\tpeak MB")
	for _, r := range rows {
		fmt.Fprintf(w, "%s\t%d\t%.0f\t%.2f\t%.1f\t%.0f\n", r.Name, r.Clients, r.Rate, r.Ratio, r.P99, r.Memory)
	}
	fmt.Fprintf(w, "\nThe disk syncs in %.2f ms.\n", syncMs)
	must(0, w.Flush())
}

func syncLatency(dir string) float64 {
	f := must(os.Create(filepath.Join(dir, "sync")))
	defer f.Close()
	times := make([]float64, 101)
	for i := range times {
		began := time.Now()
		must(f.Write(make([]byte, 4096)))
		must(0, f.Sync())
		times[i] = time.Since(began).Seconds() * 1000
	}
	slices.Sort(times)
	return times[len(times)/2]
}
