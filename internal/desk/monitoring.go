package desk

import (
	"errors"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

// serveHealth says whether the database answers, and nothing else.
func (d *Desk) serveHealth(w http.ResponseWriter, r *http.Request) {
	if _, err := journal.Size(d.DB.Read(r.Context())); err != nil {
		web.Refuse(w, err)
		return
	}
	web.Send(w, http.StatusOK, []byte(`{"status":"ok"}`))
}

var errMetricsNeedToken = auth.ErrSignIn.Withf(
	"Metrics need an observer's token, sent as Authorization: Bearer TOKEN, or a session. Issue a token on the Members page.")

// serveMetrics needs an observer's token or a session, even from loopback. The metrics would
// tell an intruder that they have been noticed, and the intruder may be on this very machine.
func (d *Desk) serveMetrics(w http.ResponseWriter, r *http.Request) {
	right := auth.Witness
	if web.Bearer(r).IsZero() {
		right = auth.Read
	}
	_, err := d.authenticate(w, r, right, false)
	if errors.Is(err, auth.ErrSignIn) {
		err = errMetricsNeedToken
	}
	if err != nil {
		web.Refuse(w, err)
		return
	}
	d.Metrics.ServeHTTP(w, r)
}
