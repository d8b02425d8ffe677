package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/record"
)

// Refusals of a request that was meant for, or sent by, another site.
var (
	ErrHost = record.Refuse(record.Forbidden, "HOST_REJECTED",
		"This server does not answer to that host name. Use its published address.")
	ErrCrossSite = record.Refuse(record.Forbidden, "CROSS_SITE_REJECTED", "Requests from another site's pages are refused.")
)

// A Site is where a listener is reached. The zero Site is loopback.
type Site struct {
	Names   []string       // lowercase host names, besides localhost and loopback addresses
	Proxies []netip.Prefix // whose X-Forwarded-For is believed
}

// Admit refuses a foreign Host, which is how DNS rebinding arrives, and an
// Origin other than the site's own. A proxy on this machine may have rewritten Host.
func (s Site) Admit(r *http.Request) error {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if !Loopback(name) && !slices.Contains(s.Names, name) {
		return ErrHost
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil ||
			!strings.EqualFold(u.Host, r.Host) && (!Loopback(name) || !slices.Contains(s.Names, u.Hostname())) {
			return ErrCrossSite
		}
	}
	return nil
}

// Source returns who sent the request, and the TCP peer that delivered it.
func (s Site) Source(r *http.Request) (source, peer string) {
	peer = (&url.URL{Host: r.RemoteAddr}).Hostname()
	if len(s.Proxies) == 0 {
		return peer, peer
	}
	// Each proxy appends the address that it saw, so only the end of the list can be believed.
	addr, _ := netip.ParseAddr(peer)
	source = peer
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		next, err := netip.ParseAddr(strings.TrimSpace(hop))
		if withPort, errPort := netip.ParseAddrPort(strings.TrimSpace(hop)); errPort == nil {
			next, err = withPort.Addr(), nil
		}
		if err != nil || !slices.ContainsFunc(s.Proxies, func(p netip.Prefix) bool { return p.Contains(addr) }) {
			break
		}
		addr = next.Unmap().WithZone("")
		source = addr.String()
	}
	return source, peer
}

// Loopback reports whether a host name or address is this machine's own.
func Loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// Private reports whether what is sent to u is hidden from the network.
func Private(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && Loopback(u.Hostname())
}
