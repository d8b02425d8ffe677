package plant

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/edge"
)

const selfTestTimeout = 20 * time.Second

var errTest = refusal.New(refusal.Failed, "DECOY_TEST_FAILED", "The decoy did not answer as it should.")

// testMark shows that a request is a self-test. Only a holder of the installation's key can
// make one, and it holds for one decoy and about a minute, so seeing one is of little use.
func (p *Planter) testMark(decoyID string, at time.Time) secret.Value {
	return p.ring.Token("decoy test", fmt.Sprint(decoyID, " ", at.Unix()/60))
}

// IsTest reports whether a request's mark came from [Planter.Test] just now. It is an [edge.TestVerifier].
func (p *Planter) IsTest(decoyID, mark string) bool {
	if len(mark) != secret.TokenLength { // Many clients and proxies put ids of their own in the same header.
		return false
	}
	now := p.db.Now()
	return slices.ContainsFunc([]time.Duration{0, -time.Minute, time.Minute}, func(skew time.Duration) bool {
		return p.testMark(decoyID, now.Add(skew)).Equal(secret.New(mark))
	})
}

// Test uses a decoy as its bait says to, and finds that call in the log. It opens no incident.
func (p *Planter) Test(ctx context.Context, key string, client *http.Client) (Bait, incident.Call, error) {
	ctx, cancel := context.WithTimeout(ctx, selfTestTimeout)
	defer cancel()
	r := p.db.Read(ctx)
	d, err := decoy.Get(r, key)
	if err != nil {
		return Bait{}, incident.Call{}, err
	}
	offer, err := p.readOffer(r)
	if err != nil {
		return Bait{}, incident.Call{}, err
	}
	kind, _ := p.kinds.Get(d.Kind)
	base := offer.urls[d.Kind]
	switch {
	case d.RevokedAt != 0:
		return Bait{}, incident.Call{}, errTest.Withf("%s is revoked, so its bait no longer works.", d.Name)
	case base == "" || kind.Themed && offer.themes[d.Theme] == nil:
		return Bait{}, incident.Call{}, errTest.Withf("%s is not served by a decoy listener of `dungeonq serve`.", d.Name)
	}
	sizeBefore, err := journal.Size(r)
	if err != nil {
		return Bait{}, incident.Call{}, err
	}
	bait, mark := Bait{Decoy: d}, p.testMark(d.ID, p.db.Now())
	used := p.fillIn(&bait, offer)
	used.Service = offer.service(d.Theme)
	if err := kind.SelfTest(ctx, used, web.WithHeader(client, edge.TestHeader, mark.Reveal()), mark); err != nil {
		return Bait{}, incident.Call{}, errTest.Withf("%s; is the server running, and is %s how it is reached?",
			strings.ReplaceAll(err.Error(), bait.Token, "…"), base)
	}
	calls, err := incident.Calls(r, d.ID, database.Page{Limit: 20})
	if err != nil {
		return Bait{}, incident.Call{}, err
	}
	i := slices.IndexFunc(calls, func(c incident.Call) bool { return c.Position >= sizeBefore && c.Outcome == edge.TestOutcome })
	if i < 0 {
		return Bait{}, incident.Call{}, errTest.Withf("%s answered, but this installation has no record of the call.", base)
	}
	return bait, calls[i], nil
}
