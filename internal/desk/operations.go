package desk

import (
	"errors"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/web"
)

// health says only whether the database answers.
func (d *Desk) health(w http.ResponseWriter, r *http.Request) {
	if _, err := journal.Size(d.DB.Read(r.Context())); err != nil {
		web.Refuse(w, err)
		return
	}
	web.Send(w, http.StatusOK, []byte(`{"status":"ok"}`))
}

var errMetrics = auth.ErrSignIn.Saying(
	"Metrics need an observer's token, sent as Authorization: Bearer TOKEN, or a session. Issue a token on the Members page.")

// metrics would tell an intruder that they were noticed, and an intruder may be on this
// very machine. So every request needs an observer's token or a session.
func (d *Desk) metrics(w http.ResponseWriter, r *http.Request) {
	right := auth.Witness
	if web.Bearer(r).IsZero() {
		right = auth.Read
	}
	_, err := d.admit(w, r, right, false)
	if errors.Is(err, auth.ErrSignIn) {
		err = errMetrics
	}
	if err != nil {
		web.Refuse(w, err)
		return
	}
	d.Metrics.ServeHTTP(w, r)
}
