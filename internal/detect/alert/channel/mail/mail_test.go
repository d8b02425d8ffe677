package mail

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/alert/channel"
	"github.com/dungeonq/dungeonq/internal/detect/alert/channel/channeltest"
)

func load(keys string) (alert.Channel, error) {
	return channeltest.Load(channel.Kinds{Kind}, "kind: smtp, "+keys)
}

// A relay is an SMTP server that has no TLS.
type relay struct {
	mu        sync.Mutex
	refusals  map[string]string // the reply to RCPT, by address
	delivered []string
}

func (r *relay) converse(socket net.Conn) {
	conn := textproto.NewConn(socket)
	defer conn.Close()
	var recipients []string
	for reply := "220 ready"; conn.PrintfLine("%s", reply) == nil; {
		line, err := conn.ReadLine()
		if err != nil {
			return
		}
		reply = "250 ok"
		r.mu.Lock()
		switch address, isRecipient := strings.CutPrefix(line, "RCPT TO:"); {
		case isRecipient:
			address = strings.Trim(address, "<>")
			recipients = append(recipients, address)
			reply = cmp.Or(r.refusals[address], reply)
		case line == "DATA":
			if conn.PrintfLine("354 go on") == nil {
				if _, err := conn.ReadDotBytes(); err == nil {
					r.delivered = append(r.delivered, recipients...)
				}
			}
		case line == "QUIT":
			reply = "221 goodbye"
		}
		r.mu.Unlock()
	}
}

func (r *relay) sender(t *testing.T, keys string) alert.Sender {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go r.converse(socket)
		}
	}()
	c, err := load(fmt.Sprintf("host: 127.0.0.1, port: %d, from: alerts@example.com, %s", listener.Addr().(*net.TCPAddr).Port, keys))
	if err != nil {
		t.Fatal(err)
	}
	return c.Sender
}

func (r *relay) wantDelivered(t *testing.T, want ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.delivered, want) {
		t.Errorf("delivered to %q, want %q", r.delivered, want)
	}
}

func TestARetryGoesOnlyToThoseWhoAreStillWaiting(t *testing.T) {
	r := &relay{refusals: map[string]string{"full@example.com": "452 mailbox full", "gone@example.com": "550 no such user"}}
	s := r.sender(t, "security: none, to: [full@example.com, gone@example.com, soc@example.com]")
	_, err := s.Send(t.Context(), channeltest.Message())
	if rejection, ok := errors.AsType[*alert.Rejection](err); !ok || rejection.Final {
		t.Fatalf("got %#v, want a rejection that is retried", err)
	}
	r.wantDelivered(t, "soc@example.com")

	r.mu.Lock()
	clear(r.refusals)
	r.mu.Unlock()
	if receipt, err := s.Send(t.Context(), channeltest.Message()); err != nil || receipt != "alert-1@dungeonq.invalid" {
		t.Fatalf("got %q, %v", receipt, err)
	}
	r.wantDelivered(t, "soc@example.com", "full@example.com")
}

func TestNothingIsSentInTheClearUnlessThatIsConfigured(t *testing.T) {
	r := &relay{}
	_, err := r.sender(t, "to: [soc@example.com]").Send(t.Context(), channeltest.Message())
	if !strings.Contains(fmt.Sprint(err), "offers no STARTTLS") {
		t.Errorf("got %v", err)
	}
	r.wantDelivered(t)
}

func TestSettings(t *testing.T) {
	const addresses = ", from: a@example.com, to: [b@example.com]"
	for keys, want := range map[string]string{"": "starttls 587", ", port: 465": "tls 465", ", security: none": "none 25"} {
		c, err := load("host: smtp.example" + keys + addresses)
		if err != nil {
			t.Fatal(err)
		}
		if s := c.Sender.(*sender); fmt.Sprint(s.Security, " ", s.Port) != want {
			t.Errorf("%q gives %s on port %d, want %s", keys, s.Security, s.Port, want)
		}
	}
	for keys, want := range map[string]string{
		"host: 'smtp.example:25'" + addresses:                                      "host must be the relay's name alone",
		"host: smtp.example, security: ssl" + addresses:                            "security must be",
		"host: smtp.example, username: u" + addresses:                              "password is missing",
		"host: smtp.example, password: p" + addresses:                              "username is needed",
		"host: smtp.example, username: u, password: p, security: none" + addresses: "in the clear",
		"host: smtp.example, from: nobody":                                         "from must be a mail address",
		"host: smtp.example, from: a@example.com":                                  "to must be a list",
	} {
		if _, err := load(keys); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
