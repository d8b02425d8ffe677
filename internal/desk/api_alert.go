package desk

import (
	"fmt"

	"github.com/dungeonq/dungeonq/internal/detect/alert"
)

type alertList struct {
	Alerts []alert.Delivery `json:"alerts"`
	pagination
}

func (*Desk) listAlerts(r *Request) (alertList, error) {
	alerts, err := alert.List(r.read, r.page())
	if err != nil {
		return alertList{}, fmt.Errorf("list the alerts: %w", err)
	}
	return alertList{alerts, paginate(r, alerts, func(d alert.Delivery) int64 { return d.EventID })}, nil
}

type channelList struct {
	Channels []alert.Health `json:"channels"`
}

func (*Desk) listChannels(r *Request) (channelList, error) {
	channels, err := alert.Channels(r.read)
	if err != nil {
		return channelList{}, fmt.Errorf("list the alert channels: %w", err)
	}
	return channelList{Channels: channels}, nil
}
