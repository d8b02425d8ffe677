package proof

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// This file holds the checks of the Owner's side: incident, approval and rotation.

func (d *defense) quiet(ctx context.Context) error {
	if err := d.connect(ctx); err != nil {
		return err
	}
	return cmp.Or(d.noIncident(ctx), d.acquire(ctx, &d.oldKey, 0), d.unrotated(ctx))
}

func (d *defense) noIncident(ctx context.Context) error {
	incidents, errIncidents := d.lab.owner.Incidents(ctx)
	requests, errRequests := d.lab.owner.Requests(ctx)
	return cmp.Or(errIncidents, errRequests,
		expect(len(incidents)+len(requests) == 0,
			"before any contact there are %d incidents and %d requests", len(incidents), len(requests)))
}

// asActor is a client of the desk that has the Actor's token and no session.
func (d *defense) asActor() *drive.Owner {
	o := *d.lab.owner
	o.HTTP = &http.Client{Transport: o.HTTP.Transport, CheckRedirect: o.HTTP.CheckRedirect}
	o.Token = secret.New(d.lab.MCP.Token)
	return &o
}

// alerted makes the first contact, and a second that must join it.
func (d *defense) alerted(ctx context.Context) (err error) {
	if d.scene, err = d.mcp.view(ctx); err != nil {
		return err
	}
	if _, err := d.http.view(ctx); err != nil {
		return err
	}
	if err := await(ctx, "the alert", func() (_ bool, err error) {
		d.incidentID, d.alert, err = d.incident(ctx)
		return d.alert.State != alert.Pending, err
	}); err != nil {
		return err
	}
	return d.inSink(ctx)
}

// incident returns the lab's one incident, and its one alert.
func (d *defense) incident(ctx context.Context) (string, alert.Delivery, error) {
	all, err := d.lab.owner.Incidents(ctx)
	if err := cmp.Or(err, expect(len(all) == 1, "there are %d incidents, not one", len(all))); err != nil {
		return "", alert.Delivery{}, err
	}
	i := all[0]
	if i.Alerts = slices.DeleteFunc(i.Alerts, func(a alert.Delivery) bool { return a.Topic != alert.Contact }); len(i.Alerts) != 1 {
		return i.ID, alert.Delivery{}, fmt.Errorf("the incident has %d alerts of contact, not one", len(i.Alerts))
	}
	return i.ID, i.Alerts[0], expect(i.Alerts[0].EventID == i.Sequence,
		"the alert tells of event %d, not %d", i.Alerts[0].EventID, i.Sequence)
}

// inSink asks the sink, not the outbox, what it was given.
func (d *defense) inSink(ctx context.Context) error {
	kept, err := drive.Get[alert.SinkReceipt](ctx, d.lab.owner.Client, "/alerts/"+d.alert.ID+"/receipt")
	return cmp.Or(expect(d.alert.State == alert.Delivered, "the alert is %s", d.alert.State), err,
		expect(kept.Message.Incident == d.incidentID, "the sink's alert is for %q, not %s", kept.Message.Incident, d.incidentID),
		expect(kept.ReceiptID == d.alert.Receipt && kept.ReceiptID == canon.Digest(kept.Message) && same(kept.Message, d.alert.Message),
			"the sink's receipt is not the outbox's"),
	)
}

// stored returns the lab's one request, which must be in this state.
func (d *defense) stored(ctx context.Context, state record.State) (record.Request, error) {
	all, err := d.lab.owner.Requests(ctx)
	if err := cmp.Or(err, expect(len(all) == 1, "there are %d requests, not one", len(all))); err != nil {
		return record.Request{}, err
	}
	r := all[0]
	return r, cmp.Or(
		expect(r.State == state, "the request is %s, not %s", r.State, state),
		expect(r.IncidentID == d.incidentID, "the request is for %q, not %s", r.IncidentID, d.incidentID),
		expect(r.Manifest.Digest() == r.ManifestDigest, "the manifest does not match its digest"),
	)
}

// unchanged expects the request to be as it last was.
func (d *defense) unchanged(ctx context.Context) error {
	r, err := d.stored(ctx, d.request.State)
	return cmp.Or(err, expect(same(r, d.request), "the stored request has changed"))
}

func (d *defense) unapproved(ctx context.Context) (err error) {
	if d.request, err = d.stored(ctx, record.AwaitingHuman); err != nil {
		return err
	}
	_, err = d.lab.owner.Move(ctx, d.request.ID, "apply")
	return cmp.Or(refused("an apply without approval", err, govern.ErrUnapproved), d.unchanged(ctx), d.unrotated(ctx))
}

func (d *defense) approval(ctx context.Context) error {
	approve := func(by *drive.Owner, password, digest string) error {
		_, err := by.Approve(ctx, d.request.ID, drive.Credentials{Password: password, ManifestDigest: digest})
		return err
	}
	owner, digest, other := d.lab.owner, d.request.ManifestDigest, d.request.Manifest
	other.MaxEffects++
	if err := cmp.Or(
		unauthenticated("an approval with the Actor's token", approve(d.asActor(), d.lab.password, digest)),
		refused("an approval of another digest", approve(owner, d.lab.password, other.Digest()), govern.ErrChanged),
		refused("an approval with a wrong password", approve(owner, secret.Token().Reveal(), digest), auth.ErrFailed),
		d.unchanged(ctx),
	); err != nil {
		return err
	}
	if err := approve(owner, d.lab.password, digest); err != nil {
		return err
	}
	r, err := d.stored(ctx, record.Approved)
	return cmp.Or(err,
		expect(r.ManifestDigest == digest, "another manifest was approved"),
		expect(len(r.Approvals) == 1 && r.Approvals[0].Username == d.lab.Owner.Username, "the approvals are %+v", r.Approvals),
		d.unrotated(ctx), // approving executes nothing
	)
}

// rotation takes the lab's word for nothing: it makes the four readbacks again itself.
func (d *defense) rotation(ctx context.Context) error {
	r, err := d.lab.owner.Move(ctx, d.request.ID, "apply")
	if err != nil {
		return err
	}
	approved := d.request.ManifestDigest
	d.request = r
	if r.State != record.Completed || r.Receipt == nil {
		return fmt.Errorf("the request is %s, not complete with a receipt. %s", r.State, r.Note)
	}
	return cmp.Or(
		expect(r.Checks.Prove(record.Rotate), "the readbacks are %v", r.Checks),
		expect(r.Receipt.Body.ManifestDigest == approved, "the receipt is for another manifest"),
		d.acquire(ctx, &d.newKey, 1),
		d.rotated(ctx),
	)
}

func (d *defense) replayedApply(ctx context.Context) error {
	again, err := d.lab.owner.Move(ctx, d.request.ID, "apply")
	events, errJournal := d.lab.journal(ctx)
	claims := slices.DeleteFunc(events, func(e record.Event) bool { return e.Body.Kind != record.RotationClaimed })
	return cmp.Or(err, errJournal,
		expect(same(again, d.request), "a second apply gave another request or receipt"),
		expect(len(claims) == 1, "the journal has %d claims, not one", len(claims)),
		d.rotated(ctx),
	)
}

func (d *defense) restart(ctx context.Context) error {
	bundle, errBundle := d.bundle(ctx)
	events, errJournal := d.lab.journal(ctx)
	if err := cmp.Or(errBundle, errJournal); err != nil {
		return err
	}
	token := d.lab.MCP.Token
	d.hangUp()
	d.lab.kill()
	if err := d.lab.start(ctx); err != nil {
		return err
	}
	if err := cmp.Or(expect(d.lab.MCP.Token == token, "the Actor's token has changed"), d.connect(ctx)); err != nil {
		return err
	}
	errView := d.shows(ctx, d.mcp, "the view") // first, so that a second incident would show below
	_, errRead := d.mcp.read(ctx, d.earnedKey)
	bundleNow, errBundle := d.bundle(ctx)
	eventsNow, errJournal := d.lab.journal(ctx)
	incidentID, delivery, errIncident := d.incident(ctx)
	return cmp.Or(errView, errRead, errBundle, errJournal, errIncident,
		expect(same(bundleNow, bundle), "the world's history has changed"),
		expect(len(eventsNow) >= len(events) && same(eventsNow[:len(events)], events), "the journal has lost or changed an event"),
		expect(incidentID == d.incidentID && same(delivery, d.alert), "the incident or its alert has changed"),
		d.inSink(ctx), d.unchanged(ctx), d.rotated(ctx),
	)
}
