package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Listener is one listener's settings, checked. The zero Listener is off.
type Listener struct {
	HostPort  string
	Setting   string // the flag or key that chose it, for the remedy
	PublicURL string
	TLS       *tls.Config // the operator's; nil if there is none
	Site      web.Site
}

// Listeners refuses any that would send secrets over a network in the clear.
func (c *Config) Listeners() (l PerListener[Listener], err error) {
	var proxies []netip.Prefix
	for i, text := range c.Proxies {
		prefix, err := netip.ParsePrefix(text)
		if addr, errAddr := netip.ParseAddr(text); errAddr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil || prefix.Bits() == 0 {
			return l, c.doc.Fault(fmt.Sprint("trustedProxies.", i), "must be your proxy's address or network, such as 10.0.0.0/8")
		}
		proxies = append(proxies, prefix)
	}
	var errOwner, errDecoy, errAssistant error
	l.Owner, errOwner = c.listener("owner", c.Listen.Owner, c.PublicURL.Owner, c.TLS.Owner, proxies)
	l.Decoy, errDecoy = c.listener("decoy", c.Listen.Decoy, c.PublicURL.Decoy, c.TLS.Decoy, proxies)
	l.Assistant, errAssistant = c.listener("assistant", c.Listen.Assistant, c.PublicURL.Assistant, c.TLS.Assistant, proxies)
	return l, cmp.Or(errOwner, errDecoy, errAssistant,
		c.doc.Need(l.Owner.PublicURL == "" || strings.HasPrefix(l.Owner.PublicURL, "https:"), "publicUrl.owner", "must begin https://"),
		c.doc.Need(len(l.Owner.Site.Names) == 0 || !slices.Equal(l.Owner.Site.Names, l.Decoy.Site.Names), "publicUrl.decoy",
			"must have another host name than the desk, or browsers would send it the Owner's cookie"))
}

func (c *Config) listener(name, hostPort, public string, cert Certificate, proxies []netip.Prefix) (l Listener, err error) {
	if hostPort == "" {
		return l, nil
	}
	l = Listener{HostPort: hostPort, Setting: "listen." + name, Site: web.Site{Proxies: proxies}}
	host, port, errSplit := net.SplitHostPort(hostPort)
	if _, err := strconv.ParseUint(port, 10, 16); errSplit != nil || err != nil {
		return l, c.doc.Fault(l.Setting, "must be a host and port, such as 127.0.0.1:4198")
	}
	if public != "" {
		u, err := url.Parse(public)
		if err != nil || u.Hostname() == "" || !web.Private(u) || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" || u.User != nil {
			return l, c.doc.Fault("publicUrl."+name, "must be https:// and a host name, with no path")
		}
		l.PublicURL = u.Scheme + "://" + u.Host
		l.Site.Names = []string{strings.ToLower(u.Hostname())}
	} else if !web.Loopback(host) {
		l.Site.Names = []string{strings.ToLower(host)}
	}
	if cert != (Certificate{}) {
		if l.TLS, err = keys.Reloading(c.path(cert.Cert), c.path(cert.Key)); err != nil {
			return l, c.doc.Fault("tls."+name, "needs a cert file and its key file: %v", err)
		}
	}
	addr, _ := netip.ParseAddr(host)
	return l, cmp.Or(
		c.doc.Need(web.Loopback(host) || l.TLS != nil || len(proxies) > 0, l.Setting,
			"is not loopback, so it needs TLS (tls.%s) or a proxy that provides it (trustedProxies)", name),
		c.doc.Need(public != "" || web.Loopback(host) || l.TLS != nil && host != "" && !addr.IsUnspecified(), l.Setting,
			"is behind a proxy or on every address, so say in publicUrl.%s how it is reached", name))
}
