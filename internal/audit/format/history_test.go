package format_test

import (
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

var manifest = record.Manifest{Target: "db", ApprovalsNeeded: 1}

func event(kind string, state record.State) record.EventBody {
	details := record.RequestDetails{RequestID: "r", IncidentID: "incident", ManifestDigest: manifest.Digest(), State: state}
	switch kind {
	case record.RotationRequested, record.RotationRefreshed:
		details.Manifest = &manifest
	case record.RotationApproved:
		details.Approval = &record.Approval{UserID: "u"}
	}
	return record.EventBody{Kind: kind, Details: canon.JSON(details)}
}

var (
	contact   = record.EventBody{Kind: record.DecoyContact, Sequence: 1, Subject: "incident", Details: []byte("{}")}
	requested = event(record.RotationRequested, record.AwaitingHuman)
	approved  = event(record.RotationApproved, record.Approved)
	expired   = event(record.RotationExpired, record.Expired)
	refreshed = event(record.RotationRefreshed, record.AwaitingHuman)
	denied    = event(record.RotationDenied, record.Denied)
	claimed   = event(record.RotationClaimed, record.Claimed)
	unknown   = event(record.RotationResult, record.Unknown)
	completed = event(record.RotationResult, record.Completed)
)

func follow(events ...record.EventBody) (*format.History, error) {
	history := format.NewHistory()
	for _, e := range events {
		if err := history.Add(e); err != nil {
			return nil, err
		}
	}
	_, err := history.CompletedRequest("incident", "r")
	return history, err
}

func TestARequestThatExpiredAndWasUnknownCanStillComplete(t *testing.T) {
	failedAlert := record.EventBody{Kind: record.NotificationResult, Details: []byte(`{"eventId":1,"state":"FAILED"}`)}
	history, err := follow(contact, failedAlert, requested, approved, expired, refreshed, approved, claimed, unknown, completed)
	if err != nil {
		t.Fatal(err)
	}
	if r := history.RequestRecords()[0]; r.Target != "db" || len(r.Approvals) != 1 {
		t.Errorf("got %+v, want only the approval of the refreshed manifest", r)
	}
	var tally format.Tally
	tally.CountHistory(history)
	if want := (format.Tally{Incidents: 1, Requests: 1, Receipts: 1}); tally != want {
		t.Errorf("got %+v, want %+v", tally, want)
	}
}

func TestHistoriesThatCannotBeTrue(t *testing.T) {
	for says, events := range map[string][]record.EventBody{
		"already has a contact":            {contact, contact},
		"follows no DECOY_CONTACT":         {requested},
		"the request is not yet made":      {contact, approved},
		"the request is awaiting approval": {contact, requested, approved, expired, refreshed, claimed},
		"the request is expired":           {contact, requested, approved, expired, claimed},
		"the request is withdrawn":         {contact, requested, approved, denied, claimed},
		"the request is claimed":           {contact, requested, approved, claimed, claimed},
		"details.state is COMPLETED":       {contact, requested, event(record.RotationStep, record.Completed)},
		"details.state is wrong":           {contact, requested, event(record.RotationApproved, record.Completed)},
		"claimed when the journal ends":    {contact, requested, approved, claimed, unknown},
	} {
		if _, err := follow(events...); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a fault that says %q", err, says)
		}
	}
}
