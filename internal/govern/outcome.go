package govern

import (
	"context"
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/target"
)

// An outcome is what working on a claim found. The zero outcome proves nothing.
type outcome struct {
	target.Readback
	impossible, unfinished bool
	note                   string
}

// carryOut applies the effect and reads it back. Recovery runs it too.
func carryOut(ctx context.Context, t target.Target, claim target.Claim) outcome {
	if err := t.Apply(ctx, claim); err != nil {
		// The target may have acted despite the error.
		o, next := outcome{unfinished: true}, "Reconcile to learn what became of it."
		if _, partly := t.(target.Real); partly { // the Owner needs to see how far it got
			o.Readback, next = t.ReadBack(ctx, claim), "Mend the cause, then resume."
		}
		o.note = fmt.Sprintf("The effect was not confirmed. %s The cause: %s", next, strings.ReplaceAll(err.Error(), "\n", "; "))
		return o
	}
	return readBack(ctx, t, claim)
}

// lookUp learns what became of a claim without changing the target.
func lookUp(ctx context.Context, t target.Target, claim target.Claim) outcome {
	switch landing, err := t.Lookup(ctx, claim); {
	case err != nil:
		return outcome{note: "The target could not be asked: " + err.Error()}
	case landing == target.Impossible:
		return outcome{impossible: true, note: "The effect did not happen and no longer can. The target is free for a new request."}
	case landing == target.Uncertain:
		if _, resumable := t.(target.Real); resumable {
			return outcome{note: "The new secret does not work, and may or may not have been set. Resume the request, or abandon it."}
		}
		return outcome{note: "The target has not seen the effect, but it may yet arrive. Reconcile again once the manifest has expired."}
	}
	return readBack(ctx, t, claim)
}

func readBack(ctx context.Context, t target.Target, claim target.Claim) outcome {
	o := outcome{Readback: t.ReadBack(ctx, claim)}
	o.note = strings.Join(o.Doubts, " ")
	if !o.Checks.Prove(claim.Manifest.Effect) {
		o.note = strings.TrimSpace("The effect was applied, but is not proven. Mend the cause, then reconcile or resume. " + o.note)
	}
	return o
}

// takeOver finishes an effect that was begun. It begins one only while the approval lasts.
func (c *Control) takeOver(ctx context.Context, t target.Target, claim target.Claim) outcome {
	if claim.Manifest.Expired(c.DB.Now()) {
		if landing, err := t.Lookup(ctx, claim); err != nil || landing == target.Impossible {
			return lookUp(ctx, t, claim)
		}
	}
	return carryOut(ctx, t, claim)
}
