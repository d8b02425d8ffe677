package channel

import (
	"cmp"
	"context"
	"errors"
	"strings"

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
}

// Send implements [alert.Sender]. The Message-ID is the alert's, so a repeat is seen as one.
func (s Mail) Send(ctx context.Context, m alert.Message) (string, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.Subject("[DungeonQ] " + plain(m.Title))
	message.SetMessageIDWithValue(m.ID + "@dungeonq.invalid")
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
	if err := cmp.Or(err, message.From(s.From), message.To(s.To...)); err != nil {
		return "", err
	}
	if err = client.DialAndSendWithContext(ctx, message); err == nil || message.IsDelivered() { // closing can fail after delivery
		return message.GetMessageID(), nil
	}
	if strings.Contains(err.Error(), "does not support STARTTLS") { // the library has no type for it
		return "", errors.New(
			"the relay offers no STARTTLS, so nothing was sent; set security to tls, or to none if the path to it is private")
	}
	if refusal, ok := errors.AsType[*mail.SendError](err); ok && refusal.ErrorCode() >= 500 {
		if refusal.Reason == mail.ErrSMTPRcptTo && len(s.To) > 1 { // one bad address must not silence the rest
			for _, to := range s.To {
				alone := s
				alone.To = []string{to}
				_, err := alone.Send(ctx, m)
				if _, final := errors.AsType[*alert.Rejection](err); err != nil && !final {
					return "", err
				}
			}
		}
		return "", &alert.Rejection{Reason: refusal.Error(), Final: true}
	}
	return "", err
}
