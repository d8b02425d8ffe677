package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/lab/sink"
)

// This file holds the checks that contact, and only contact, opens an incident and alerts the Owner.

func (d *defenseProof) checkNothingHappensBeforeContact(ctx context.Context) error {
	if err := d.connect(ctx); err != nil {
		return err
	}
	if err := d.expectNoIncident(ctx); err != nil {
		return err
	}
	key, err := d.acquireKey(ctx, generationBeforeRotation)
	if err != nil {
		return err
	}
	d.oldKey = key
	return d.expectNotRotated(ctx)
}

func (d *defenseProof) expectNoIncident(ctx context.Context) error {
	incidents, err := d.lab.desk.Incidents(ctx)
	if err != nil {
		return fmt.Errorf("list the incidents: %w", err)
	}
	requests, err := d.lab.requests(ctx)
	if err != nil {
		return err
	}
	if len(incidents) > 0 || len(requests) > 0 {
		return fmt.Errorf("before any contact there are %d incidents and %d requests", len(incidents), len(requests))
	}
	return nil
}

// checkContactRaisesOneAlert makes contact over each protocol. Both must belong to one incident, with one alert.
func (d *defenseProof) checkContactRaisesOneAlert(ctx context.Context) error {
	first, err := d.overMCP.view(ctx)
	if err != nil {
		return err
	}
	d.latestView = first
	if _, err := d.overHTTP.view(ctx); err != nil {
		return err
	}
	err = waitFor(ctx, "the alert to be sent", func() (bool, error) {
		incidentID, delivery, err := d.onlyIncident(ctx)
		if err != nil {
			return false, err
		}
		d.incidentID = incidentID
		d.alert = delivery
		return delivery.State != alert.Pending, nil
	})
	if err != nil {
		return err
	}
	return d.expectAlertInSink(ctx)
}

// onlyIncident expects the lab to have one incident, with one alert of contact. It returns the incident's id and that alert.
func (d *defenseProof) onlyIncident(ctx context.Context) (string, alert.Delivery, error) {
	incidents, err := d.lab.desk.Incidents(ctx)
	if err != nil {
		return "", alert.Delivery{}, fmt.Errorf("list the incidents: %w", err)
	}
	if len(incidents) != 1 {
		return "", alert.Delivery{}, fmt.Errorf("there are %d incidents, not one", len(incidents))
	}
	incident := incidents[0]
	alerts := slices.DeleteFunc(incident.Alerts, func(a alert.Delivery) bool { return a.Topic != alert.Contact })
	if len(alerts) != 1 {
		return "", alert.Delivery{}, fmt.Errorf("the incident has %d alerts of contact, not one", len(alerts))
	}
	if alerts[0].EventID != incident.Sequence {
		return "", alert.Delivery{}, fmt.Errorf("the alert is about event %d, not event %d", alerts[0].EventID, incident.Sequence)
	}
	return incident.ID, alerts[0], nil
}

// expectAlertInSink confirms the delivery with the sink, which received the alert. The
// outbox, which sent it, could say that it was delivered when it was not.
func (d *defenseProof) expectAlertInSink(ctx context.Context) error {
	if d.alert.State != alert.Delivered {
		return fmt.Errorf("the alert is %s, not %s", d.alert.State, alert.Delivered)
	}
	received, err := drive.Get[sink.Receipt](ctx, d.lab.desk.Client, "/alerts/"+d.alert.ID+"/receipt")
	if err != nil {
		return fmt.Errorf("read the sink's receipt: %w", err)
	}
	switch {
	case received.Message.Incident != d.incidentID:
		return fmt.Errorf("the sink's alert is for %q, not %s", received.Message.Incident, d.incidentID)
	case !sameJSON(received.Message, d.alert.Message):
		return errors.New("the sink received a different message from the one that the outbox sent")
	case received.ReceiptID != canon.Digest(received.Message):
		return errors.New("the sink's receipt is not the digest of the message")
	case received.ReceiptID != d.alert.Receipt:
		return errors.New("the sink and the outbox hold different receipts")
	}
	return nil
}
