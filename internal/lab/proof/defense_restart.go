package proof

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/record"
)

// checkEverythingSurvivesACrash kills the lab, starts it again, and expects everything to be as it was.
func (d *defenseProof) checkEverythingSurvivesACrash(ctx context.Context) error {
	worldBefore, err := d.worldBundle(ctx)
	if err != nil {
		return err
	}
	journalBefore, err := d.lab.journal(ctx)
	if err != nil {
		return err
	}
	tokenBefore := d.lab.MCP.Token

	d.disconnect()
	if err := d.lab.crashAndRestart(ctx); err != nil {
		return err
	}
	if d.lab.MCP.Token != tokenBefore {
		return errors.New("the Actor's token has changed")
	}
	if err := d.connect(ctx); err != nil {
		return err
	}

	// The Actor goes first. If the restarted lab wrongly takes this for a first
	// contact, the expectations below will find a second incident.
	if err := d.expectLatestView(ctx, d.overMCP); err != nil {
		return err
	}
	if _, err := d.overMCP.readQuantity(ctx, d.earnedKey); err != nil {
		return err
	}

	if err := d.expectHistoryKept(ctx, worldBefore, journalBefore); err != nil {
		return err
	}
	if err := d.expectIncidentUnchanged(ctx); err != nil {
		return err
	}
	if err := d.expectRequestUnchanged(ctx); err != nil {
		return err
	}
	return d.expectRotatedOnce(ctx)
}

// expectHistoryKept expects the same world as before, and a journal that has only grown.
func (d *defenseProof) expectHistoryKept(ctx context.Context, worldBefore jsontext.Value, journalBefore []record.Event) error {
	world, err := d.worldBundle(ctx)
	if err != nil {
		return err
	}
	if !sameJSON(world, worldBefore) {
		return errors.New("the world's history has changed")
	}
	journal, err := d.lab.journal(ctx)
	if err != nil {
		return err
	}
	if len(journal) < len(journalBefore) || !sameJSON(journal[:len(journalBefore)], journalBefore) {
		return errors.New("the journal has lost or changed an event")
	}
	return nil
}

func (d *defenseProof) expectIncidentUnchanged(ctx context.Context) error {
	incidentID, delivery, err := d.onlyIncident(ctx)
	if err != nil {
		return err
	}
	if incidentID != d.incidentID || !sameJSON(delivery, d.alert) {
		return errors.New("the incident or its alert has changed")
	}
	return d.expectAlertInSink(ctx)
}
