package rotation

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/audit/record"
)

// checkSessions confirms that nobody is still connected on the strength of the old secret, at any listed route.
func (r *readback) checkSessions(ctx context.Context, oldWorks bool) {
	r.confirm(record.OldConsumerDenied, r.checkSweep(ctx, oldWorks),
		"The earlier sessions that %s listed (%d) are gone", r.Service.Routes()[directRoute], len(r.progress.Attempt.Swept))
	cluster, ok := r.Service.(Cluster)
	if !ok || !r.progress.Attempt.Proven {
		return
	}
	primary, err := cluster.Server(ctx, directRoute, r.progress.New)
	if err != nil {
		r.confirm(record.OldConsumerDenied, err, "The primary answers")
		return
	}
	for route := range r.Service.Routes() {
		r.checkRoute(ctx, cluster, route, primary)
	}
	r.confirm(record.OldConsumerDenied, r.checkStandbysListed(ctx, cluster, r.progress.New),
		"Every standby that these servers know of is listed or declared")
}

// checkSweep confirms that the attempt ended the sessions at the direct route's server.
func (r *readback) checkSweep(ctx context.Context, oldWorks bool) error {
	a := &r.progress.Attempt
	if oldWorks && a.OldWasRefused { // Someone has put the old secret back, so any open session may have used it.
		a.OldWasRefused = false
		if err := r.progress.save(ctx, stepEndingSessions); err != nil {
			return err
		}
	}
	if err := r.checkNoSurvivors(ctx, *a); err != nil {
		return err
	}
	if !a.Proven {
		return errResume
	}
	return nil
}

// checkRoute confirms that the clients which came in by one route are gone.
func (r *readback) checkRoute(ctx context.Context, cluster Cluster, route int, primary Server) {
	const probeFails = "A session of our own, opened beforehand at %s, fails its next query"
	name := r.Service.Routes()[route]
	if route != directRoute {
		// This makes a query through the route before the probe session does. A pooler that cannot
		// reach its server drops a client that queries but keeps an idle one, and the probe session's
		// failure would then prove nothing.
		server, err := cluster.Server(ctx, route, r.progress.New)
		if err != nil {
			r.confirm(record.OldConsumerDenied, err, probeFails, name)
			return
		}
		if server.ID != primary.ID {
			cleared := r.progress.Attempt.route(name).StandbyCleared
			r.confirmStep(record.OldConsumerDenied, cleared, "The sessions of the standby %s were ended", name)
			if !cleared {
				return
			}
		}
	}
	result, err := r.tryProbeSession(ctx, cluster, route)
	if result == probeSkipped {
		r.note("No session of our own could be held at " + name + ", since a connection limit was reached or sessions were not allowed.")
		return
	}
	r.confirm(record.OldConsumerDenied, err, probeFails, name)
}
