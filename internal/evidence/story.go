package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/record"
)

// A story follows journal events, oldest first, from each contact to its
// results, and accepts no effect that skipped a step. It takes the events as
// genuine; its user checks their chain or their signature.
type story struct {
	contacts []*contact
	requests []*progress

	byIncident map[string]*contact
	bySequence map[int64]*contact
	byID       map[string]*progress
}

// A contact is how an incident began.
type contact struct {
	record.ContactDetails
	Incident     string
	Sequence, At int64
	Alerts       []record.NotificationDetails // how each telling of it ended
}

// progress is a request as its events tell it.
type progress struct {
	record.Request
	stage         stage
	receiptDigest string
}

// A stage is how far a request has come.
type stage int

const (
	unasked stage = iota
	requested
	approved
	expired
	claimed
	withdrawn
	completed
)

func (s stage) String() string {
	return [...]string{"not yet made", "awaiting approval", "approved", "expired", "claimed", "withdrawn", "complete"}[s]
}

// moves says where each kind of event may find a request, and where it leaves it.
var moves = map[string]struct {
	from []stage
	to   stage
}{
	record.RotationRequested: {[]stage{unasked}, requested},
	record.RotationRefreshed: {[]stage{requested, approved, expired}, requested},
	record.RotationApproved:  {[]stage{requested}, approved},
	record.RotationClaimed:   {[]stage{approved}, claimed},
	record.RotationResult:    {[]stage{claimed}, completed},
}

func newStory() *story {
	return &story{byIncident: map[string]*contact{}, bySequence: map[int64]*contact{}, byID: map[string]*progress{}}
}

func (s *story) add(e record.EventBody) error {
	return in(fmt.Sprintf("event %d (%s)", e.Sequence, e.Kind), s.follow(e))
}

func (s *story) follow(e record.EventBody) error {
	switch {
	case e.Kind == record.DecoyContact:
		if s.byIncident[e.Subject] != nil {
			return errLink.Saying("the incident already has a contact.")
		}
		c := &contact{Incident: e.Subject, Sequence: e.Sequence, At: e.Now}
		s.contacts = append(s.contacts, c)
		s.byIncident[e.Subject] = c
		s.bySequence[e.Sequence] = c
		return malformed("details", json.Unmarshal(e.Details, &c.ContactDetails))
	case e.Kind == record.NotificationResult:
		var d record.NotificationDetails
		err := json.Unmarshal(e.Details, &d)
		if c := s.bySequence[d.EventID]; c != nil {
			c.Alerts = append(c.Alerts, d)
		}
		return malformed("details", err)
	case strings.HasPrefix(e.Kind, "ROTATION_"):
		var d record.RequestDetails
		if err := json.Unmarshal(e.Details, &d); err != nil {
			return malformed("details", err)
		}
		return s.move(e, d)
	}
	return nil
}

func (s *story) move(e record.EventBody, d record.RequestDetails) error {
	id := cmp.Or(d.RequestID, e.Subject)
	p := s.byID[id]
	m, isMove := moves[e.Kind]
	if !isMove {
		if p != nil && p.stage < withdrawn {
			p.aside(d)
		}
		return nil
	}
	if p == nil {
		p = &progress{Request: record.Request{ID: id, Sequence: e.Sequence, IncidentID: d.IncidentID, RequestedBy: d.By, CreatedAt: e.Now}}
		s.requests, s.byID[id] = append(s.requests, p), p
	}
	if m.to == requested {
		p.ManifestDigest, p.Approvals = d.ManifestDigest, nil
		if d.Manifest != nil {
			p.Manifest, p.Target = *d.Manifest, d.Manifest.Target
		}
	}
	if d.Approval != nil {
		p.Approvals = append(p.Approvals, *d.Approval)
	}
	if err := cmp.Or(
		need(p.IncidentID == "" || s.byIncident[p.IncidentID] != nil, errLink, "it follows no %s of its incidentId.", record.DecoyContact),
		need(slices.Contains(m.from, p.stage), errLink, "it is out of order: the request is %s.", p.stage),
		need(d.IncidentID == p.IncidentID, errLink, "details.incidentId is another incident's."),
		need(d.ManifestDigest == p.ManifestDigest, errLink, "details.manifestDigest is not the one that was requested."),
		need(d.Manifest == nil || d.Manifest.Digest() == d.ManifestDigest, errDigest,
			"details.manifest does not match details.manifestDigest."),
		need(m.to != claimed || len(p.Approvals) >= p.Manifest.ApprovalsNeeded, errLink, "the manifest lacks an approval that it needs."),
	); err != nil {
		return err
	}
	p.aside(d)
	p.Checks, p.receiptDigest, p.Receipt = d.Checks, d.ReceiptDigest, d.Receipt
	// One approval of several, or a result that is not complete, goes no further.
	if (m.to != approved || d.State != record.AwaitingHuman) && (m.to != completed || d.State == record.Completed) {
		p.stage = m.to
	}
	if p.Receipt != nil {
		p.Findings = p.Receipt.Body.Findings
	}
	return nil
}

// aside notes the state that an event left, and whether that ends the request short of a result.
func (p *progress) aside(d record.RequestDetails) {
	p.State, p.Note = cmp.Or(d.State, p.State), d.Note
	switch {
	case d.State == record.Expired && p.stage <= approved:
		p.stage = expired
	case slices.Contains([]record.State{record.Denied, record.Fenced, record.NotApplied, record.Abandoned}, d.State):
		p.stage = withdrawn
	}
}

// shown returns every request as the Owner API would.
func (s *story) shown() []record.Request {
	all := make([]record.Request, len(s.requests))
	for i, p := range s.requests {
		all[i] = p.Request
	}
	return all
}

// A Trail is one request that went from a contact to its completion.
type Trail struct {
	*contact
	*progress
}

func (s *story) trail(incidentID, requestID string) (Trail, error) {
	t := Trail{s.byIncident[incidentID], cmp.Or(s.byID[requestID], &progress{})}
	return t, cmp.Or(
		need(t.contact != nil && (t.stage == unasked || t.IncidentID == incidentID), errLink,
			"the request follows no %s of this incidentId.", record.DecoyContact),
		need(t.stage == completed, errLink, "the request with this requestId is %s when the journal ends, not complete.", t.stage),
	)
}
