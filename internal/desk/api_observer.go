package desk

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/observer"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

type observerList struct {
	Observers []observer.Status `json:"observers"`
}

func (*Desk) listObservers(r *Request) (observerList, error) {
	observers, err := observer.Statuses(r.read, r.Now())
	if err != nil {
		return observerList{}, fmt.Errorf("list the Observers: %w", err)
	}
	return observerList{Observers: observers}, nil
}

func (d *Desk) getCheckpoint(r *Request) (observer.Update, error) {
	return observer.ReadUpdate(r.read, d.Checkpointer, r.queryNumber("from"))
}

func (*Desk) getFeed(r *Request) (observer.Feed, error) {
	return observer.ReadFeed(r.read, r.queryNumber("after"))
}

func (*Desk) getPack(r *Request) (jsontext.Value, error) { return observer.ReadPack(r.read, r.ID()) }

func (d *Desk) receiveReport(r *Request, in observer.Report) (empty, error) {
	return empty{}, auth.As(r.Context(), d.DB, r.agent, auth.Witness, func(tx *database.Tx, name string) error {
		observer.Receive(tx, name, in)
		return nil
	})
}
