// Package govern is the request machine: the only way that a target changes.
//
//	AWAITING_HUMAN -> APPROVED -> CLAIMED -> COMPLETED
//	                                 `-> UNKNOWN -> COMPLETED | FAILED | ABANDONED
//	before a claim:  -> DENIED | FENCED | EXPIRED (-> AWAITING_HUMAN by refresh)
//
// Each move commits with its journal event. The intent is recorded before the
// effect, and only readbacks complete a request.
package govern

import (
	"sync"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// Refusals of a move. Each means that the target was not touched by it.
var (
	ErrUnknown  = record.Refuse(record.NotFound, "REQUEST_NOT_FOUND", "No request has this id. List the requests to find it.")
	ErrNoTarget = record.Refuse(record.NotFound, "TARGET_NOT_FOUND",
		"No configured target has this name. List the targets to find it.")
	ErrChanged = record.Refuse(record.Conflict, "MANIFEST_CHANGED",
		"This is not the request's current manifest. Read it again, then decide.")
	ErrDecided = record.Refuse(record.Conflict, "ALREADY_DECIDED",
		"This request is past that step. Read it again to see where it stands.")
	ErrUnapproved = record.Refuse(record.Conflict, "HUMAN_APPROVAL_REQUIRED",
		"Nothing was changed. An Owner must approve this exact manifest first.")
	ErrExpired = record.Refuse(record.Conflict, "REQUEST_EXPIRED",
		"The manifest has expired. Refresh the request and approve it again.")
	ErrFenced = record.Refuse(record.Conflict, "REQUEST_FENCED",
		"The target or an approver changed after this request was made. Make a new request.")
	ErrUnsettled = record.Refuse(record.Conflict, "RECONCILIATION_REQUIRED",
		"A claim on this target has no proven outcome. Reconcile it first.")
	ErrNoRefresh = record.Refuse(record.Conflict, "REFRESH_DENIED",
		"Only a request that expired before it was claimed can be refreshed.")
	ErrNoReconcile = record.Refuse(record.Conflict, "RECONCILIATION_UNAVAILABLE",
		"Only a request that is claimed and unfinished can be reconciled.")
	ErrPrecondition = record.Refuse(record.Conflict, "PRECONDITION_FAILED", "The target is not ready.")
	ErrTaken        = record.Refuse(record.Conflict, "REQUEST_ID_TAKEN", "This id was used for a different request. Use a new one.")
	ErrMoved        = record.Refuse(record.Conflict, "TARGET_CHANGED",
		"The target is not in the state that this request expects. Read it again.")
	ErrUnguarded      = record.Refuse(record.Conflict, "TARGET_NOT_GUARDED", "That incident's decoy does not guard this target.")
	ErrTooManyWaiting = record.Refuse(record.Conflict, "REQUEST_CAPACITY",
		"%d requests are already waiting. Decide some of them first.", maxWaiting)
)

// Control makes the moves.
type Control struct {
	DB     *store.DB
	Ring   *keys.Ring
	Outbox *alert.Outbox
	// Targets are the ones that this process is configured to reach, by name.
	Targets map[string]target.Target
	// Instance names this data directory. One process at a time runs there, so
	// at start-up any lease in its name is known to be dead.
	Instance string
	// Replicated means that servers in other data directories may share the database.
	Replicated bool
	// DecoyKey returns the credential of an incident's world, or the zero secret.
	DecoyKey func(r store.Reader, incident string) (secret.Value, error)

	reported      sync.Map // warningKey → the warning that this process last stored
	sweepFailures sync.Map // request id → sweepFailure
}
