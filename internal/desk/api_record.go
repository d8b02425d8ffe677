package desk

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

var errNoReceipt = record.Refuse(record.NotFound, "RECEIPT_NOT_FOUND", "The local sink holds no sound receipt for this alert.")

type alertList struct {
	Alerts []alert.Delivery `json:"alerts"`
	more
}

func (*Desk) alerts(c *call) (alertList, error) {
	all, err := alert.List(c.read, c.page())
	return alertList{all, after(c, all, func(d alert.Delivery) int64 { return d.EventID })}, err
}

// sinkReceipt asks the sink itself, not the outbox.
func (d *Desk) sinkReceipt(c *call) (alert.SinkReceipt, error) {
	if d.Sink == "" {
		return alert.SinkReceipt{}, errNoReceipt
	}
	receipt, err := d.Sink.Receipt(c.id())
	if err != nil {
		return receipt, errNoReceipt
	}
	return receipt, nil
}

type eventList struct {
	Events []record.Event `json:"events"`
	more
}

func (*Desk) journal(c *call) (eventList, error) {
	all, err := journal.Search(c.read, c.URL.Query().Get("q"), c.page())
	return eventList{all, after(c, all, func(e record.Event) int64 { return e.Body.Sequence })}, err
}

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
	return none{}, d.DB.Update(c.ctx(), func(tx *store.Tx) error {
		observer.Receive(tx, c.name, in)
		return nil
	})
}

type channelList struct {
	Channels []alert.Health `json:"channels"`
}

func (*Desk) channels(c *call) (channelList, error) {
	all, err := alert.Channels(c.read)
	return channelList{all}, err
}
