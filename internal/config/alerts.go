package config

import (
	"cmp"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/alert/channel"
	"github.com/dungeonq/dungeonq/internal/web"
)

// An Alert is one channel.
type Alert struct {
	Name   string `yaml:"name"`
	Kind   string `yaml:"kind"`
	URL    Secret `yaml:"url"`
	Secret Secret `yaml:"secret"`
	Proxy  Secret `yaml:"proxy"`

	Host     string   `yaml:"host"`
	Port     uint16   `yaml:"port"`
	Security string   `yaml:"security"`
	Username string   `yaml:"username"`
	Password Secret   `yaml:"password"`
	From     string   `yaml:"from"`
	To       []string `yaml:"to"`
}

// Channels reads the channels' secrets, and contacts nobody.
func (c *Config) Channels() ([]alert.Channel, error) {
	var channels []alert.Channel
	seen := map[string]bool{}
	for i, a := range c.Alerts {
		at := fmt.Sprint("alerts.", i)
		build := map[string]func(string, Alert) (alert.Sender, error){
			"webhook": c.posted, "slack": c.posted, "teams": c.posted, "smtp": c.mailed,
		}[a.Kind]
		if err := cmp.Or(c.unique(seen, at+".name", a.Name),
			c.doc.Need(build != nil, at+".kind", "must be webhook, slack, teams or smtp")); err != nil {
			return nil, err
		}
		sender, err := build(at, a)
		if err != nil {
			return nil, err
		}
		channels = append(channels, alert.Channel{Name: a.Name, Kind: a.Kind, Sender: sender, OnlyAccepts: a.Kind == "teams"})
	}
	return channels, nil
}

func (c *Config) posted(at string, a Alert) (alert.Sender, error) {
	u, err := c.address(at+".url", a.URL)
	var proxy *url.URL
	if err == nil && !a.Proxy.IsZero() {
		proxy, err = c.address(at+".proxy", a.Proxy)
	}
	if err != nil {
		return nil, err
	}
	to := channel.NewEndpoint(u, proxy)
	if a.Kind != "webhook" {
		return map[string]alert.Sender{"slack": channel.Slack{Endpoint: to}, "teams": channel.Teams{Endpoint: to}}[a.Kind], cmp.Or(
			c.only(at, a.Kind, a, "url", "proxy"), c.doc.Need(web.Private(u), at+".url", "is itself a secret, so it must be https"))
	}
	key, err := c.reveal(at+".secret", a.Secret)
	sender, errKey := channel.NewWebhook(to, key)
	return sender, cmp.Or(c.only(at, a.Kind, a, "url", "secret", "proxy"), err,
		c.doc.Need(errKey == nil, at+".secret",
			"must be whsec_ and the base64 of 24 to 64 random bytes, as from: echo whsec_$(openssl rand -base64 32)"))
}

func (c *Config) mailed(at string, a Alert) (_ alert.Sender, err error) {
	m := &channel.Mail{Host: a.Host, Port: int(a.Port), Security: a.Security, Username: a.Username, From: a.From, To: a.To}
	if m.Security == "" && a.Port == 465 {
		m.Security = channel.ImplicitTLS
	}
	m.Security = cmp.Or(m.Security, channel.StartTLS)
	port, known := map[string]int{channel.StartTLS: 587, channel.ImplicitTLS: 465, channel.PlainText: 25}[m.Security]
	m.Port = cmp.Or(m.Port, port)
	if a.Username != "" || !a.Password.IsZero() {
		m.Password, err = c.reveal(at+".password", a.Password)
	}
	isAddress := func(text string) bool { _, err := mail.ParseAddress(text); return err == nil }
	return m, cmp.Or(c.only(at, a.Kind, a, "host", "port", "security", "username", "password", "from", "to"), err,
		c.doc.Need(a.Host != "" && (!strings.ContainsAny(a.Host, ":/") || net.ParseIP(a.Host) != nil), at+".host",
			"must be the relay's name alone; the port goes in port"),
		c.doc.Need(known, at+".security", "must be starttls, tls or none"),
		c.doc.Need(m.Password.IsZero() || a.Username != "", at+".username", "is needed with a password"),
		c.doc.Need(m.Password.IsZero() || m.Security != channel.PlainText || web.Loopback(a.Host), at+".security",
			"is none, which would send the password in the clear"),
		c.doc.Need(isAddress(a.From), at+".from", "must be a mail address"),
		c.doc.Need(len(a.To) > 0 && !slices.ContainsFunc(a.To, func(to string) bool { return !isAddress(to) }), at+".to",
			"must be a list of mail addresses"))
}
