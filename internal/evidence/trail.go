package evidence

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/record"
)

// A Trail is what a journal says of one request, from the contact that caused
// it to its completion. Its user compares it with the documents that it names.
type Trail struct {
	ContactSequence int64
	Contact         record.ContactDetails
	Alerts          []record.NotificationDetails // how each telling of that contact ended
	ManifestDigest  string                       // the one that was approved and carried out
	Checks          record.Checks
	ReceiptDigest   string
}

// A stage is how far a request has come.
type stage int

const (
	unasked stage = iota
	requested
	approved
	withdrawn
	claimed
	completed
)

func (s stage) String() string {
	return [...]string{"not yet made", "awaiting approval", "approved", "withdrawn", "claimed", "complete"}[s]
}

// moves says where each kind of event may find a request, and where it leaves it.
var moves = map[string]struct {
	from []stage
	to   stage
}{
	record.RotationRequested: {[]stage{unasked}, requested},
	record.RotationRefreshed: {[]stage{requested, approved, withdrawn}, requested},
	record.RotationApproved:  {[]stage{requested}, approved},
	record.RotationClaimed:   {[]stage{approved}, claimed},
	record.RotationResult:    {[]stage{claimed}, completed},
}

// Follow traces a request through events, oldest first: contact, request,
// approval, one claim and a completed result, all for one manifest. It takes
// the events as genuine; the caller checks their chain or their signature.
func Follow(events []record.Event, incidentID, requestID string) (Trail, error) {
	f := follower{incidentID: incidentID, requestID: requestID}
	for _, e := range events {
		if err := f.add(e.Body); err != nil {
			return Trail{}, in(fmt.Sprintf("event %d (%s)", e.Body.Sequence, e.Body.Kind), err)
		}
	}
	return f.Trail, cmp.Or(
		need(f.ContactSequence != 0, errLink, "no %s has the incidentId as its subject.", record.DecoyContact),
		need(f.stage == completed, errLink, "the request with this requestId is %s when the journal ends, not complete.", f.stage),
	)
}

type follower struct {
	Trail
	incidentID, requestID string
	stage                 stage
}

func (f *follower) add(e record.EventBody) error {
	switch _, isMove := moves[e.Kind]; {
	case e.Kind == record.DecoyContact && e.Subject == f.incidentID:
		if f.ContactSequence != 0 {
			return errLink.Saying("the incident already has a contact.")
		}
		f.ContactSequence = e.Sequence
		return malformed("details", json.Unmarshal(e.Details, &f.Contact))
	case e.Kind == record.NotificationResult:
		var d record.NotificationDetails
		err := json.Unmarshal(e.Details, &d)
		if f.ContactSequence != 0 && d.EventID == f.ContactSequence {
			f.Alerts = append(f.Alerts, d)
		}
		return malformed("details", err)
	case isMove || e.Subject == f.requestID:
		var d record.RequestDetails
		if err := json.Unmarshal(e.Details, &d); err != nil || cmp.Or(d.RequestID, e.Subject) != f.requestID {
			return malformed("details", err)
		}
		if isMove {
			return f.move(e.Kind, d)
		}
		if f.stage <= approved && slices.Contains([]record.State{record.Denied, record.Fenced, record.Expired}, d.State) {
			f.stage = withdrawn
		}
	}
	return nil
}

func (f *follower) move(kind string, d record.RequestDetails) error {
	m := moves[kind]
	if m.to == requested {
		f.ManifestDigest = d.ManifestDigest
	}
	if err := cmp.Or(
		need(f.ContactSequence != 0, errLink, "it follows no %s of this incidentId.", record.DecoyContact),
		need(slices.Contains(m.from, f.stage), errLink, "it is out of order: the request is %s.", f.stage),
		need(d.IncidentID == f.incidentID, errLink, "details.incidentId is another incident's."),
		need(d.ManifestDigest == f.ManifestDigest, errLink, "details.manifestDigest is not the one that was requested."),
		need(d.Manifest == nil || d.Manifest.Digest() == d.ManifestDigest, errDigest, "details.manifest does not match details.manifestDigest."),
	); err != nil {
		return err
	}
	// One approval of several, or a result still to be reconciled, moves nothing.
	if m.to == approved && d.State == record.AwaitingHuman || m.to == completed && d.State != record.Completed {
		return nil
	}
	f.stage, f.Checks, f.ReceiptDigest = m.to, d.Checks, d.ReceiptDigest
	return nil
}
