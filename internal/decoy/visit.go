package decoy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A visit is one request that bore a decoy's token.
type visit struct {
	service *Service
	decoy   *resident
	token   secret.Value
	from    record.Call // who sent it, and how
	test    bool
}

// hide takes the token out of what will be stored, since an agent may repeat it anywhere.
func (v *visit) hide(text string) string {
	return strings.ReplaceAll(text, v.token.Reveal(), "[token]")
}

// call prepares the record.
func (v *visit) call(tool, client string, arguments []byte) incident.Call {
	c := v.from
	c.Decoy, c.Tool, c.Client = v.decoy.Name, v.hide(tool), v.hide(cmp.Or(client, c.Client))
	return incident.NewCall(c, v.hide(string(arguments)))
}

// commit runs fn and records the call with its outcome, in one transaction.
func (v *visit) commit(call incident.Call, fn func(*store.Tx, *incident.Post, *incident.Call) error) (err error) {
	defer func() {
		v.decoy.inFlight.Add(-1)
		if errors.Is(err, store.ErrBusy) {
			v.decoy.shed.Add(1)
			v.service.Shed.Add(1)
		} else {
			v.recordShed()
		}
	}()
	if v.decoy.inFlight.Add(1) > maxInFlight {
		return store.ErrBusy
	}
	return v.service.db.Offer(func(tx *store.Tx) error {
		s, call := incident.At(tx, v.decoy.ID), call
		if s.Revoked {
			return store.Keep(web.ErrToken)
		}
		err := fn(tx, s, &call)
		if err != nil && record.Code(err) == "" {
			return err
		}
		call.Outcome = cmp.Or(record.Code(err), call.Outcome, record.OK)
		v.service.book.Record(tx, s, call)
		return store.Keep(err)
	})
}

// recordShed puts the requests that were refused for load on the record, as a
// count: storing each is the very work that could not be done.
func (v *visit) recordShed() {
	n := v.decoy.shed.Swap(0)
	if n == 0 {
		return
	}
	call := incident.NewCall(record.Call{Decoy: v.decoy.Name, Tool: "(overload)", Outcome: store.ErrBusy.Code},
		fmt.Sprintf(`{"requests":%d}`, n))
	if v.service.db.Offer(func(tx *store.Tx) error {
		v.service.book.Record(tx, incident.At(tx, v.decoy.ID), call)
		return nil
	}) != nil {
		v.decoy.shed.Add(n) // for the next call to try
	}
}

// note records a request that reached no operation, which is no contact. A
// call of a tool that does not exist still belongs to an open incident.
func (v *visit) note(call incident.Call, outcome string, toolCall bool) error {
	call.Outcome = outcome
	return v.commit(call, func(tx *store.Tx, s *incident.Post, call *incident.Call) error {
		if !v.test {
			v.service.book.Connected(tx, s, *call)
		}
		call.Revision = s.Revision
		if toolCall {
			call.Incident = s.Incident
		}
		return nil
	})
}

// use is the one implementation of the four operations. Whatever it returns,
// the call, any step and any new incident with its alert are already durable.
func (v *visit) use(op theme.Op, client string, arguments []byte) ([]byte, error) {
	face := v.decoy.face
	in, invalid := theme.ParseInput(op, arguments)
	var (
		shown    *scene
		result   []byte
		replayed bool
	)
	err := v.commit(v.call(face.Service().Tools[op].Name, client,
		arguments), func(tx *store.Tx, s *incident.Post, call *incident.Call) (err error) {
		if shown, err = v.current(tx, s); err != nil {
			return err
		}
		if v.test && op == theme.View && invalid == nil {
			call.Outcome = Tested
			return nil
		}
		if s.Incident == "" {
			v.service.book.Open(tx, s, incident.Contact{WorldID: shown.WorldID, EventDigest: shown.ContactDigest(), Call: *call})
		}
		switch {
		case invalid != nil:
			err = invalid
		case op == theme.Step:
			shown, replayed, err = v.step(tx, s, shown, in)
		case op == theme.Issue:
			result, err = face.Issue(shown.State)
		case op == theme.Read:
			result, err = face.Read(shown.State, in.Credential)
		}
		call.Incident, call.Revision = s.Incident, shown.Revision
		if refusal, ok := errors.AsType[*record.Refusal](err); ok {
			return face.Word(op, refusal)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case op == theme.View:
		return shown.render(face), nil
	case op == theme.Step:
		return theme.StepResult(face.View(shown.State), replayed), nil
	}
	return result, nil
}

// current returns the world as the database has it. The copy in memory serves
// only while its last event is the stored one.
func (v *visit) current(tx *store.Tx, s *incident.Post) (*scene, error) {
	if sc := v.decoy.latest.Load(); sc != nil && sc.EventHead == s.Head {
		return sc, nil
	}
	state, err := v.decoy.At(tx, s.Revision)
	if err != nil {
		return nil, err
	}
	sc := &scene{State: state}
	v.decoy.latest.Store(sc)
	return sc, nil
}

// step takes a command once. With an error it returns the scene it was given.
func (v *visit) step(tx *store.Tx, s *incident.Post, from *scene, in theme.Input) (to *scene, replayed bool, err error) {
	type taken struct {
		revision int
		digest   string
	}
	in.RequestID, in.Command = v.hide(in.RequestID), []byte(v.hide(string(in.Command)))
	digest := canon.Sum(fmt.Appendf(nil, "%d %s", in.Revision, in.Command))
	earlier, err := store.One(tx, func(t *taken) []any { return []any{&t.revision, &t.digest} },
		`SELECT revision, request_digest FROM step WHERE decoy = $1 AND request_id = $2`, v.decoy.ID, in.RequestID)
	switch {
	case err == nil && earlier.digest == digest:
		state, err := v.decoy.At(tx, earlier.revision)
		if err != nil {
			return from, false, err
		}
		return &scene{State: state}, true, nil
	case err == nil:
		return from, false, theme.ErrIdempotency
	case !errors.Is(err, store.ErrNoRow):
		return from, false, err
	case in.Revision != from.Revision:
		return from, false, theme.ErrConflict.Saying("The current revision is %d. Read the current state and try again.", from.Revision)
	}
	command, err := v.decoy.face.Command(from.State, in.Command)
	if err != nil {
		return from, false, err
	}
	next, event, err := from.Step(command)
	if err != nil {
		return from, false, err
	}
	position := journal.Log(tx,
		journal.Entry{Stream: journal.Worlds, Scope: cmp.Or(s.Incident, v.decoy.ID), Body: string(canon.JSON(event))})
	tx.Exec(`INSERT INTO step VALUES ($1, $2, $3, $4, $5, $6)`,
		position, v.decoy.ID, next.Revision, in.RequestID, digest, string(next.Snapshot()))
	tx.Swap(`UPDATE decoy SET revision = $1, head = $2 WHERE id = $3 AND revision = $4`,
		next.Revision, next.EventHead, v.decoy.ID, from.Revision)
	s.Revision, s.Head = next.Revision, next.EventHead
	to = &scene{State: next}
	v.decoy.latest.Store(to)
	return to, false, nil
}

// misplaced records a token that was sent where its kind of decoy takes none, and refuses it like any other.
func (v *visit) misplaced(route string) error {
	return cmp.Or(v.note(v.call(route, "", nil), web.ErrToken.Code, false), error(web.ErrToken))
}
