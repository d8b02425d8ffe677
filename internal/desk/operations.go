package desk

import (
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

// metrics would tell an intruder that they were noticed, so a request that is
// not from this machine needs an observer's token or a session.
func (d *Desk) metrics(w http.ResponseWriter, r *http.Request) {
	_, peer := d.Site.Source(r)
	if proxied := len(d.Site.Names)+len(d.Site.Proxies) > 0 || r.Header.Get("X-Forwarded-For") != ""; proxied || !web.Loopback(peer) {
		right := auth.Witness
		if web.Bearer(r).IsZero() {
			right = auth.Read
		}
		if _, err := d.admit(w, r, right, false); err != nil {
			web.Refuse(w, err)
			return
		}
	}
	d.Metrics.ServeHTTP(w, r)
}
