package channel

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/wneessen/go-mail"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// How a relay is spoken to. None falls back to another.
const (
	StartTLS    = "starttls"
	ImplicitTLS = "tls"
	PlainText   = "none"
)

// Mail sends plain text through an SMTP relay.
type Mail struct {
	Host, Security string
	Port           int
	Username       string
	Password       secret.Value
	From           string
	To             []string

	owed sync.Map // by alert: the recipients that have yet to take it, once some have
}

// Send implements [alert.Sender]. One mailbox's trouble neither silences the others nor has them sent it again.
func (s *Mail) Send(ctx context.Context, m alert.Message) (string, error) {
	to := s.To
	if owed, ok := s.owed.Load(m.ID); ok {
		to = owed.([]string)
	}
	receipt, err := s.send(ctx, m, to)
	if refusal, ok := errors.AsType[*mail.SendError](err); ok && refusal.Reason == mail.ErrSMTPRcptTo && len(to) > 1 {
		return s.sendApart(ctx, m, to)
	}
	if err == nil || isFinal(err) {
		s.owed.Delete(m.ID)
	}
	if isFinal(err) {
		return "", &alert.Rejection{Reason: err.Error(), Final: true}
	}
	return receipt, err
}

func (s *Mail) sendApart(ctx context.Context, m alert.Message, to []string) (string, error) {
	var owed, faults []string
	for _, address := range to {
		if _, err := s.send(ctx, m, []string{address}); err != nil {
			faults = append(faults, err.Error())
			if !isFinal(err) {
				owed = append(owed, address)
			}
		}
	}
	if len(owed) > 0 {
		s.owed.Store(m.ID, owed)
	} else {
		s.owed.Delete(m.ID)
	}
	if len(faults) == 0 {
		return messageID(m), nil
	}
	return "", &alert.Rejection{Reason: strings.Join(faults, "; "), Final: len(owed) == 0}
}

func isFinal(err error) bool {
	refusal, ok := errors.AsType[*mail.SendError](err)
	return ok && refusal.ErrorCode() >= 500
}

// messageID is the alert's, so that a repeat is seen as one.
func messageID(m alert.Message) string { return m.ID + "@dungeonq.invalid" }

func (s *Mail) send(ctx context.Context, m alert.Message, to []string) (string, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.Subject("[DungeonQ] " + plain(m.Title))
	message.SetMessageIDWithValue(messageID(m))
	message.SetBodyString(mail.TypeTextPlain, strings.Join(append(lines(m), "", m.Link, ""), "\n"))
	options := []mail.Option{mail.WithTLSPolicy(mail.TLSMandatory), mail.WithPort(s.Port)}
	method := mail.SMTPAuthAutoDiscover
	switch s.Security {
	case ImplicitTLS:
		options = append(options, mail.WithSSL())
	case PlainText:
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
		method = mail.SMTPAuthPlain // which is refused off loopback
	}
	if s.Username != "" {
		options = append(options, mail.WithSMTPAuth(method), mail.WithUsername(s.Username), mail.WithPassword(s.Password.Reveal()))
	}
	client, err := mail.NewClient(s.Host, options...)
	if err := cmp.Or(err, message.From(s.From), message.To(to...)); err != nil {
		return "", err
	}
	if err = client.DialAndSendWithContext(ctx, message); err == nil || message.IsDelivered() { // closing can fail after delivery
		return messageID(m), nil
	}
	if strings.Contains(err.Error(), "does not support STARTTLS") { // the library has no type for it
		return "", errors.New(
			"the relay offers no STARTTLS, so nothing was sent; set security to tls, or to none if the path to it is private")
	}
	return "", err
}
