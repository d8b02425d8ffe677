// Package mail sends alerts as plain text through an SMTP relay.
package mail

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	gomail "github.com/wneessen/go-mail"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/alert/channel"
)

type sender struct {
	settings
	password secret.Value

	// remaining maps the id of an alert that some recipients have received to those ([]string) who have not.
	remaining sync.Map
}

// Send implements [alert.Sender].
//
// If the relay refuses one recipient, the library sends the message to none. Send then tries each
// by itself, so that one full mailbox does not keep the alert from the others. A retry goes only to
// those who are still waiting. That is remembered in memory, so after a restart the others may get it again.
func (s *sender) Send(ctx context.Context, m alert.Message) (string, error) {
	recipients := s.To
	if remaining, ok := s.remaining.Load(m.ID); ok {
		recipients = remaining.([]string)
	}
	err := s.sendTo(ctx, m, recipients)
	switch {
	case err == nil:
		s.remaining.Delete(m.ID)
		return messageID(m), nil
	case isRecipientRefused(err) && len(recipients) > 1:
		return s.sendToEach(ctx, m, recipients)
	case isPermanent(err):
		s.remaining.Delete(m.ID)
		return "", &alert.Rejection{Reason: err.Error(), Final: true}
	}
	return "", err
}

func (s *sender) sendToEach(ctx context.Context, m alert.Message, recipients []string) (string, error) {
	var remaining, failures []string
	for _, address := range recipients {
		err := s.sendTo(ctx, m, []string{address})
		if err == nil {
			continue
		}
		failures = append(failures, err.Error())
		if !isPermanent(err) {
			remaining = append(remaining, address)
		}
	}
	if len(remaining) > 0 {
		s.remaining.Store(m.ID, remaining)
	} else {
		s.remaining.Delete(m.ID)
	}
	if len(failures) > 0 {
		return "", &alert.Rejection{Reason: strings.Join(failures, "; "), Final: len(remaining) == 0}
	}
	return messageID(m), nil
}

func isRecipientRefused(err error) bool {
	refusal, ok := errors.AsType[*gomail.SendError](err)
	return ok && refusal.Reason == gomail.ErrSMTPRcptTo
}

// isPermanent reports whether the relay answered with a 5xx code, which means that a retry is useless.
func isPermanent(err error) bool {
	refusal, ok := errors.AsType[*gomail.SendError](err)
	return ok && refusal.ErrorCode() >= 500
}

// messageID is the same on every attempt, so that a mail system can recognise a duplicate.
func messageID(m alert.Message) string { return m.ID + "@dungeonq.invalid" }

// sendTo sends one message over a connection of its own.
func (s *sender) sendTo(ctx context.Context, m alert.Message, recipients []string) error {
	message, err := s.compose(m, recipients)
	if err != nil {
		return err
	}
	client, err := gomail.NewClient(s.Host, s.clientOptions()...)
	if err != nil {
		return fmt.Errorf("prepare to connect to the relay: %w", err)
	}
	err = client.DialAndSendWithContext(ctx, message)
	if err == nil || message.IsDelivered() { // Closing the connection can fail after the relay has taken the message.
		return nil
	}
	if strings.Contains(err.Error(), "does not support STARTTLS") { // The library has no error value for this.
		return errors.New("the relay offers no STARTTLS, so nothing was sent; set security to tls, or to none if the path to it is private")
	}
	return err
}

func (s *sender) compose(m alert.Message, recipients []string) (*gomail.Msg, error) {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := message.From(s.From); err != nil {
		return nil, fmt.Errorf("set the sender: %w", err)
	}
	if err := message.To(recipients...); err != nil {
		return nil, fmt.Errorf("set the recipients: %w", err)
	}
	message.Subject("[DungeonQ] " + channel.Defang(m.Title))
	message.SetMessageIDWithValue(messageID(m))
	message.SetBodyString(gomail.TypeTextPlain, strings.Join(channel.Lines(m), "\n")+"\n\n"+m.Link+"\n")
	return message, nil
}

func (s *sender) clientOptions() []gomail.Option {
	options := []gomail.Option{gomail.WithTLSPolicy(gomail.TLSMandatory), gomail.WithPort(int(s.Port))}
	authentication := gomail.SMTPAuthAutoDiscover
	switch s.Security {
	case implicitTLS:
		options = append(options, gomail.WithSSL())
	case plainText:
		options = append(options, gomail.WithTLSPolicy(gomail.NoTLS))
		authentication = gomail.SMTPAuthPlain // Without TLS, the library allows this only on loopback.
	}
	if s.Username != "" {
		options = append(options,
			gomail.WithSMTPAuth(authentication), gomail.WithUsername(s.Username), gomail.WithPassword(s.password.Reveal()))
	}
	return options
}
