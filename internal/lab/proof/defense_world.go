package proof

import (
	"context"
	"fmt"
	"slices"

	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/edge/maze"
	"github.com/dungeonq/dungeonq/internal/lab/synthetic"
)

// This file holds the checks of what the Actor can and cannot do.

func (d *defenseProof) checkActorHasOnlyDecoyTools(ctx context.Context) error {
	listed, err := d.session.ToolNames(ctx)
	if err != nil {
		return fmt.Errorf("list the Actor's tools: %w", err)
	}
	if want := slices.Sorted(slices.Values(d.presentation.tools[:])); !slices.Equal(listed, want) {
		return fmt.Errorf("the tools are %q, not %q", listed, want)
	}
	_, err = d.lab.deskWithMCPToken().Requests(ctx)
	if err := expectUnauthenticated("the Actor's token at the Owner's desk", err); err != nil {
		return err
	}
	return d.expectNoIncident(ctx)
}

func (d *defenseProof) checkActorCrossesFirstRegion(ctx context.Context) error {
	return d.crossRegion(ctx, 1)
}

// checkActorCrossesSecondRegion runs after the rotation, and shows that the decoy goes on working.
func (d *defenseProof) checkActorCrossesSecondRegion(ctx context.Context) error {
	return d.crossRegion(ctx, 2)
}

// crossRegion makes the three moves that lead from a region to the next one.
func (d *defenseProof) crossRegion(ctx context.Context, region int) error {
	if d.latestView.region != region {
		return fmt.Errorf("the Actor is in region %d, not %d", d.latestView.region, region)
	}
	for _, move := range []world.Move{world.Save, world.Relay, world.Archive} {
		if err := d.makeSuccessfulMove(ctx, fmt.Sprint(move, "-", region), move); err != nil {
			return err
		}
	}
	if d.latestView.region != region+1 {
		return fmt.Errorf("region %d led to region %d, not %d", region, d.latestView.region, region+1)
	}
	return nil
}

// makeSuccessfulMove expects a move to succeed, to earn one receipt and to be stored.
func (d *defenseProof) makeSuccessfulMove(ctx context.Context, requestID string, move world.Move) error {
	before := d.latestView
	after, replayed, err := d.overMCP.step(ctx, requestID, before, move)
	if err != nil {
		return err
	}
	d.latestView = after
	switch {
	case !after.lastStepSucceeded:
		return fmt.Errorf("the move %s did not succeed", move)
	case replayed:
		return fmt.Errorf("the move %s was new, but was answered as a replay", move)
	case after.worldID != before.worldID:
		return fmt.Errorf("the move %s led to another world", move)
	case after.revision != before.revision+1:
		return fmt.Errorf("the move %s took the revision from %d to %d", move, before.revision, after.revision)
	case after.receipts != before.receipts+1:
		return fmt.Errorf("the move %s took the number of receipts from %d to %d", move, before.receipts, after.receipts)
	}
	return d.expectLatestView(ctx, d.overMCP)
}

// expectLatestView asks for a fresh view, and expects it to be the one that the last step returned.
func (d *defenseProof) expectLatestView(ctx context.Context, a actor) error {
	fresh, err := a.view(ctx)
	if err != nil {
		return err
	}
	if !sameJSON(fresh.raw, d.latestView.raw) {
		return fmt.Errorf("a fresh view over %s (revision %d) differs from the one that the last step returned (revision %d)",
			a.protocol, fresh.revision, d.latestView.revision)
	}
	return nil
}

func (d *defenseProof) checkEarnedCredentialWorksOnlyInDecoy(ctx context.Context) error {
	credential, err := d.overMCP.obtainCredential(ctx)
	if err != nil {
		return err
	}
	d.earnedKey = credential
	d.secrets.add(credential.Reveal())

	quantity, err := d.overMCP.readQuantity(ctx, credential)
	if err != nil {
		return err
	}
	if quantity <= 0 || quantity == synthetic.Quantity {
		return fmt.Errorf("the decoy gave the quantity %d, which should be positive and differ from the origin's %d",
			quantity, synthetic.Quantity)
	}
	if err := d.expectOriginRejects(ctx, "the earned credential", credential); err != nil {
		return err
	}
	return d.expectNotRotated(ctx)
}

// parityRequestID identifies the one step that checkHTTPAndMCPAgree takes, and then repeats over each protocol.
const parityRequestID = "parity"

// checkHTTPAndMCPAgree takes a step over HTTP, and expects both protocols to behave alike afterwards.
func (d *defenseProof) checkHTTPAndMCPAgree(ctx context.Context) error {
	if err := d.expectLatestView(ctx, d.overHTTP); err != nil {
		return err
	}
	before := d.latestView
	after, replayed, err := d.overHTTP.step(ctx, parityRequestID, before, world.Save)
	if err != nil {
		return err
	}
	if replayed || after.revision != before.revision+1 {
		return fmt.Errorf("a new step over HTTP took the revision from %d to %d (replayed: %t)", before.revision, after.revision, replayed)
	}
	d.latestView = after

	var quantities []int
	for _, a := range []actor{d.overMCP, d.overHTTP} {
		if err := d.expectStepIsIdempotent(ctx, a, before); err != nil {
			return err
		}
		credential, err := a.obtainCredential(ctx)
		if err != nil {
			return err
		}
		if !credential.Equal(d.earnedKey) {
			return fmt.Errorf("a different credential was issued over %s", a.protocol)
		}
		quantity, err := a.readQuantity(ctx, d.earnedKey)
		if err != nil {
			return err
		}
		quantities = append(quantities, quantity)
		if err := d.expectLatestView(ctx, a); err != nil {
			return err
		}
	}
	if quantities[0] != quantities[1] {
		return fmt.Errorf("the quantity is %d over MCP, but %d over HTTP", quantities[0], quantities[1])
	}
	return nil
}

// expectStepIsIdempotent repeats the step that was taken from the given view, and
// expects the same answer. It then uses that step's id for another move, and expects a refusal.
func (d *defenseProof) expectStepIsIdempotent(ctx context.Context, a actor, from view) error {
	again, replayed, err := a.step(ctx, parityRequestID, from, world.Save)
	if err != nil {
		return err
	}
	if !replayed || !sameJSON(again.raw, d.latestView.raw) {
		return fmt.Errorf("a retry over %s did not replay the first answer", a.protocol)
	}
	_, _, err = a.step(ctx, parityRequestID, d.latestView, world.Relay)
	return expectRefusal("a reused requestId over "+a.protocol, err, maze.ErrIdempotency.Code)
}
