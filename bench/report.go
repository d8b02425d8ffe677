package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// A row is one measurement of a candidate, or the summary of all its rounds.
type row struct {
	Name    string  `json:"name"`
	Clients int     `json:"clients"`
	Rate    float64 `json:"callsPerSecond"`
	Ratio   float64 `json:"ratio"` // of Rate to that of the baseline with as many clients, in the same round
	P99     float64 `json:"p99Ms"`
	Memory  float64 `json:"peakMB"`
}

// summary returns the medians of the candidate's rounds, and the memory that it used in the last one.
func (c *candidate) summary() row {
	return row{
		Name:    c.name,
		Clients: c.clients,
		Rate:    median(c.rounds, func(r row) float64 { return r.Rate }),
		Ratio:   median(c.rounds, func(r row) float64 { return r.Ratio }),
		P99:     median(c.rounds, func(r row) float64 { return r.P99 }),
		Memory:  c.rounds[len(c.rounds)-1].Memory,
	}
}

func median(rows []row, field func(row) float64) float64 {
	var values []float64
	for _, r := range rows {
		values = append(values, field(r))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func printReport(candidates []*candidate, diskSync time.Duration) error {
	var rows []row
	for _, c := range candidates {
		rows = append(rows, c.summary())
	}
	if *asJSON {
		_, err := fmt.Printf("{\"syncMs\":%.2f,\"rows\":%s}\n", milliseconds(diskSync), canon.JSON(rows))
		return err
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\tclients\tcalls/s\tratio\tp99 ms\tpeak MB")
	for _, r := range rows {
		fmt.Fprintf(w, "%s\t%d\t%.0f\t%.2f\t%.1f\t%.0f\n", r.Name, r.Clients, r.Rate, r.Ratio, r.P99, r.Memory)
	}
	fmt.Fprintf(w, "\nThe disk syncs in %.2f ms.\n", milliseconds(diskSync))
	return w.Flush()
}
