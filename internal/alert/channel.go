package alert

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Channel is somewhere that the operator wants alerts.
type Channel struct {
	Name, Kind  string
	Sender      Sender
	OnlyAccepts bool
}

func (c Channel) success() State {
	if c.OnlyAccepts {
		return Accepted
	}
	return Delivered
}

// A Rejection is a receiver's refusal that says when, or whether, to try again.
type Rejection struct {
	Reason string
	Final  bool
	Wait   time.Duration
}

func (r *Rejection) Error() string { return r.Reason }

// A Health is how a channel's last attempt went.
type Health struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Problem string `json:"problem"`
}

// Channels returns the registered ones.
func Channels(r store.Reader) ([]Health, error) {
	return store.All(r, func(h *Health) []any { return []any{&h.Name, &h.Kind, &h.Problem} },
		`SELECT name, kind, problem FROM channel ORDER BY name`)
}

// A Sender makes one attempt to hand over a message. It returns what the far
// side gave as proof, if anything. Its errors are shown, and hold no secret.
type Sender interface {
	Send(ctx context.Context, m Message) (receipt string, err error)
}

// A Trial is what came of one test message.
type Trial struct {
	Channel string `json:"channel"`
	State   State  `json:"state"`
	Detail  string `json:"detail"`
}

// Try sends a test message at once, without the outbox.
func Try(ctx context.Context, c Channel) Trial {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	receipt, err := c.Sender.Send(ctx, Message{
		ID: secret.ID("alert"), Topic: Test, At: time.Now().UnixMilli(),
		Title: "This is a test of an alert channel", Facts: []Fact{{Label: "Channel", Value: c.Name}},
	})
	if err != nil {
		return Trial{c.Name, Failed, err.Error()}
	}
	return Trial{c.Name, c.success(), receipt}
}
