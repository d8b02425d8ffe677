package approval

import (
	"context"
	"slices"
	"sync"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// A Service makes every change to a request. It is safe for concurrent use, and
// several processes may each have one over the same database.
type Service struct {
	db       *database.DB
	ring     *keyring.Ring
	outbox   *alert.Outbox
	decoyKey DecoyKeyFunc
	process  Process
	targets  map[string]target.Target // those that this process is configured to reach, by name

	storedWarnings sync.Map // from a warningKey to the message that this process last stored
	sweepFailures  sync.Map // from a request's id to a sweepFailure
}

// A DecoyKeyFunc returns the credential of the decoy that an incident is about, or the zero secret if there is none.
type DecoyKeyFunc func(r database.Reader, incidentID string) (secret.Value, error)

// A Process describes the program in which a [Service] runs.
type Process struct {
	// Instance names the data directory. Only one server at a time runs there, so at start-up any lease in
	// that name belongs to a process that has ended. It is empty for a command that carries out no request.
	Instance string
	// Replicated means that servers in other data directories may share the database.
	Replicated bool
}

// NewService returns a Service that can reach the given targets. It does no I/O.
func NewService(
	db *database.DB, ring *keyring.Ring, outbox *alert.Outbox, decoyKey DecoyKeyFunc, process Process, targets []target.Target,
) *Service {
	byName := map[string]target.Target{}
	for _, t := range targets {
		byName[t.Describe().Name] = t
	}
	return &Service{db: db, ring: ring, outbox: outbox, decoyKey: decoyKey, process: process, targets: byName}
}

// ResumableTarget returns the named target, if this process has it and it is a real credential.
func (s *Service) ResumableTarget(name string) (target.Resumable, bool) {
	t, ok := s.targets[name].(target.Resumable)
	return t, ok
}

// ResumableTargetNames returns, in order, the names for which [Service.ResumableTarget] finds a target.
func (s *Service) ResumableTargetNames() []string {
	var names []string
	for name := range s.targets {
		if _, ok := s.ResumableTarget(name); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// An action is something that a named caller asks of a request. If it refuses, it must do so before it writes anything.
// The database may run an action more than once, and commits only the last run.
type action func(tx *database.Tx, r *request, caller string) error

// act checks the caller's right, expires the request if its time has run out, and runs the action, all in one
// transaction. It returns the request as the action left it. The expiry and the count of a refusal are
// committed even when the action refuses.
func (s *Service) act(ctx context.Context, by auth.Caller, right auth.Right, id string, do action) (record.Request, error) {
	var after record.Request
	err := auth.As(ctx, s.db, by, right, func(tx *database.Tx, caller string) error {
		r, err := loadRequest(tx, id)
		if err != nil {
			return err
		}
		r.expireIfOverdue(tx)
		err = do(tx, r, caller)
		after = r.Request
		if code := refusal.Code(err); code != "" {
			r.countRefusal(tx, caller, code)
			return database.CommitAndReturn(err)
		}
		return err
	})
	return after, err
}
