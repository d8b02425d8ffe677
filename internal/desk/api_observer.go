package desk

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/store"
)

type observerList struct {
	Observers []observer.Status `json:"observers"`
}

func (d *Desk) observers(c *call) (observerList, error) {
	all, err := observer.Statuses(c.read, d.DB.Now())
	return observerList{all}, err
}

func (*Desk) feed(c *call) (observer.Feed, error) {
	return observer.ReadFeed(c.read, c.number("after"))
}

func (*Desk) pack(c *call) (jsontext.Value, error) { return observer.ReadPack(c.read, c.id()) }

func (d *Desk) report(c *call, in observer.Report) (none, error) {
	return none{}, auth.As(c.ctx(), d.DB, c.agent, auth.Witness, func(tx *store.Tx, name string) error {
		observer.Receive(tx, name, in)
		return nil
	})
}

func (d *Desk) checkpoint(c *call) (observer.Update, error) {
	return observer.ReadUpdate(c.read, d.Notary, c.number("from"))
}
