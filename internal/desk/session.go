package desk

import (
	"net/http"
	"strings"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// admit finds the caller and checks the right. Whatever writes checks it again in its transaction.
func (d *Desk) admit(w http.ResponseWriter, r *http.Request, right auth.Right, active bool) (c *call, err error) {
	c = &call{Request: r, w: w, read: d.DB.Read(r.Context())}
	switch right {
	case anyone:
	case auth.Witness:
		c.agent = auth.Bearer(web.Bearer(r))
		_, err = c.agent.Authorize(c.read, right)
	default:
		if c.session, err = d.People.Session(r.Context(), d.cookie(r, "session"), active); err == nil {
			source, _ := d.Site.Source(r)
			c.session = c.session.From(source)
			_, err = c.session.Authorize(c.read, right)
		}
	}
	return c, err
}

// cookieName differs between installations because cookies ignore ports, and two labs may share a host.
func (d *Desk) cookieName(purpose string) string {
	return "__Host-" + purpose + strings.TrimPrefix(d.Installation.ID, "installation")
}

func (d *Desk) cookie(r *http.Request, purpose string) secret.Value {
	c, err := r.Cookie(d.cookieName(purpose))
	if err != nil {
		return secret.Value{}
	}
	return secret.New(c.Value)
}

// setCookie is Lax so that a link in an alert opens signed in. No GET changes anything.
func (d *Desk) setCookie(w http.ResponseWriter, purpose string, value secret.Value, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: d.cookieName(purpose), Value: value.Reveal(), Path: "/", MaxAge: maxAge,
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
