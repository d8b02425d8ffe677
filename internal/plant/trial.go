package plant

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/ingest"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

var errTest = record.Refuse(record.Failed, "DECOY_TEST_FAILED", "The decoy did not answer as it should.")

func (p Planter) mark(decoyID string, at time.Time) secret.Value {
	return p.Ring.Token("decoy test", fmt.Sprint(decoyID, " ", at.Unix()/60))
}

// IsTest reports whether a request's mark came from [Planter.Test] just now. Only a holder of the key can make one.
func (p Planter) IsTest(decoyID, mark string) bool {
	now := p.DB.Now()
	return slices.ContainsFunc([]time.Duration{0, -time.Minute, time.Minute}, func(skew time.Duration) bool {
		return p.mark(decoyID, now.Add(skew)).Equal(secret.New(mark))
	})
}

// Test uses a decoy as its bait says to, and finds the call on the record. It opens no incident.
func (p Planter) Test(ctx context.Context, key string, client *http.Client) (b Bait, recorded incident.Call, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	r := p.DB.Read(ctx)
	themes, errThemes := Themes(r)
	base, errBase := store.Setting(r, decoyURL)
	b.Decoy, err = decoy.Get(r, key)
	if err := cmp.Or(err, errThemes, errBase); err != nil {
		return b, recorded, err
	}
	if b.RevokedAt != 0 || b.Kind == decoy.Scenario || b.Kind == decoy.MCP && themes[b.Theme] == nil {
		return b, recorded, errTest.Saying("%s is revoked, or is a lab's own.", b.Name)
	}
	token := p.token(b.Decoy)
	b.fill(base, token, nil, false)
	client = web.WithHeader(client, decoy.TestHeader, p.mark(b.ID, p.DB.Now()).Reveal())
	started, _ := journal.Size(r) // with an error, so fails the read below
	if b.Kind == decoy.MCP {
		var session *mcpclient.Client
		if session, err = mcpclient.Connect(ctx, mcpclient.Options{URL: b.URL, Token: token, Name: "test", HTTP: client}); err == nil {
			defer session.Close()
			err = session.Call(ctx, themes[b.Theme].Tools.View.Name, struct{}{}, nil)
		}
	} else {
		err = web.Client{HTTP: client, URL: b.URL}.Do(ctx, http.MethodPost, "", jsontext.Value(ingest.Greetings[b.Kind]), nil)
	}
	if err != nil {
		return b, recorded, errTest.Saying("%s; is the server running, and is %s how it is reached?",
			strings.ReplaceAll(err.Error(), b.Token, "…"), base)
	}
	calls, err := incident.Calls(r, b.ID, store.Page{Limit: 20})
	if i := slices.IndexFunc(calls, func(c incident.Call) bool { return c.Position >= started && c.Outcome == decoy.Tested }); i >= 0 {
		return b, calls[i], nil
	}
	return b, recorded, cmp.Or(err, error(errTest.Saying("%s answered, but this installation has no record of the call.", base)))
}
