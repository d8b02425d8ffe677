package desk

import (
	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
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

type channelList struct {
	Channels []alert.Health `json:"channels"`
}

func (*Desk) channels(c *call) (channelList, error) {
	all, err := alert.Channels(c.read)
	return channelList{all}, err
}
