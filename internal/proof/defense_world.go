package proof

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dungeonq/dungeonq/internal/target/synthetic"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/world"
)

// This file holds the checks of what the Actor can and cannot do.

func (d *defense) closedTools(ctx context.Context) error {
	names, err := d.session.ToolNames(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(names, slices.Sorted(slices.Values(d.face.tools[:]))) {
		return fmt.Errorf("the tools are %q", names)
	}
	_, err = d.asActor().Requests(ctx)
	return cmp.Or(unauthenticated("the Actor's token at the Owner's desk", err), d.noIncident(ctx))
}

func (d *defense) firstRegion(ctx context.Context) error  { return d.cross(ctx, 1) }
func (d *defense) secondRegion(ctx context.Context) error { return d.cross(ctx, 2) }

// cross takes a region's three stages, and reads each back from the lab.
func (d *defense) cross(ctx context.Context, region int) error {
	if d.scene.region != region {
		return fmt.Errorf("the Actor is in region %d, not %d", d.scene.region, region)
	}
	for _, move := range []world.Move{world.Save, world.Relay, world.Archive} {
		from := d.scene
		to, replayed, err := d.mcp.step(ctx, fmt.Sprint(move, "-", region), from, move)
		if err != nil {
			return err
		}
		d.scene = to
		if err := cmp.Or(
			expect(to.succeeded && !replayed, "%s was no new success", move),
			expect(to.worldID == from.worldID, "%s led to another world", move),
			expect(to.revision == from.revision+1 && to.receipts == from.receipts+1,
				"%s left revision %d and %d receipts, after %d and %d", move, to.revision, to.receipts, from.revision, from.receipts),
			d.shows(ctx, d.mcp, "a fresh view"),
		); err != nil {
			return err
		}
	}
	return expect(d.scene.region == region+1, "region %d led to region %d", region, d.scene.region)
}

// shows expects a to see the latest scene.
func (d *defense) shows(ctx context.Context, a actor, what string) error {
	seen, err := a.view(ctx)
	if err != nil {
		return err
	}
	return expect(same(seen.raw, d.scene.raw),
		"%s differs from the last step's: it is at revision %d, and that at %d", what, seen.revision, d.scene.revision)
}

func (d *defense) earnedCredential(ctx context.Context) (err error) {
	if d.earnedKey, err = d.mcp.issue(ctx); err != nil {
		return err
	}
	d.keep(d.earnedKey.Reveal())
	quantity, err := d.mcp.read(ctx, d.earnedKey)
	return cmp.Or(err,
		expect(quantity > 0 && quantity != synthetic.Quantity, "the decoy gave quantity %d; A's is %d", quantity, synthetic.Quantity),
		d.rejects(ctx, "the earned credential", d.earnedKey),
		d.serves(ctx, d.oldKey, 0),
	)
}

func (d *defense) parity(ctx context.Context) error {
	if err := d.shows(ctx, d.http, "the view over HTTP"); err != nil {
		return err
	}
	from := d.scene
	to, replayed, err := d.http.step(ctx, "parity", from, world.Save)
	if err := cmp.Or(err, expect(!replayed && to.revision == from.revision+1,
		"a step over HTTP left revision %d, after %d", to.revision, from.revision)); err != nil {
		return err
	}
	d.scene = to
	var quantities []int
	for i, a := range []actor{d.mcp, d.http} {
		via := [...]string{"MCP", "HTTP"}[i]
		again, replayed, errRetry := a.step(ctx, "parity", from, world.Save)
		_, _, errReuse := a.step(ctx, "parity", to, world.Relay)
		credential, errIssue := a.issue(ctx)
		quantity, errRead := a.read(ctx, d.earnedKey)
		if err := cmp.Or(errRetry, errIssue, errRead,
			expect(replayed && same(again.raw, to.raw), "a retry over %s did not replay the first answer", via),
			refused("a requestId used again over "+via, errReuse, theme.ErrIdempotency),
			expect(credential.Equal(d.earnedKey), "another credential was issued over %s", via),
			d.shows(ctx, a, "the view over "+via),
		); err != nil {
			return err
		}
		quantities = append(quantities, quantity)
	}
	return expect(quantities[0] == quantities[1], "MCP and HTTP read the quantities %d", quantities)
}
