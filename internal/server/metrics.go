package server

import (
	"context"
	"math"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/store"
)

// metrics name no decoy and no source.
func (s *Server) metrics(decoys *decoy.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	count := func(name, help string, n *atomic.Int64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: "dungeonq", Name: name, Help: help},
			func() float64 { return float64(n.Load()) }))
	}
	count("decoy_requests_total", "Requests that bore a decoy's token.", &decoys.Requests)
	count("unauthorized_requests_total", "Requests to the decoy listener with no valid token, which are not stored.", &decoys.Strangers)
	count("overloaded_requests_total", "Requests refused for load.", &decoys.Shed)
	for _, g := range [][3]string{
		{"open_incidents", "Incidents that nobody has closed.", `SELECT count(*) FROM incident WHERE closed_at = 0`},
		{"pending_alerts", "Alerts that a channel has yet to take.", `SELECT count(*) FROM alert WHERE state = 'PENDING'`},
		{"failing_channels", "Channels whose last attempt failed.", `SELECT count(*) FROM channel WHERE problem <> ''`},
		{"unknown_requests", "Claims with no proven outcome.", `SELECT count(*) FROM request WHERE state = 'UNKNOWN'`},
		{
			"unsigned_entries", "Log entries that no checkpoint covers yet.",
			`SELECT (SELECT coalesce(max(position) + 1, 0) FROM entry) - size FROM checkpoint`,
		},
	} {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "dungeonq", Name: g[0], Help: g[1]}, func() float64 {
			n, err := store.Value[int64](s.DB.Read(context.Background()), g[2])
			if err != nil {
				return math.NaN()
			}
			return float64(n)
		}))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}
