// Package postgres rotates a role's password. No statement that it sends holds a password, so none
// can reach the server's log.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/rotation"
)

const connectTimeout = 5 * time.Second

// A Service is a PostgreSQL primary, with its poolers and standbys. It implements [rotation.Service] and [rotation.Cluster].
type Service struct {
	probe   string
	rotator *endpoint
	routes  []*endpoint // which hold no password
	// inherited are the TLS settings of the rotator's URL, which other routes start from.
	inherited func() url.Values // a closure, since one of them may be the password of a key
}

// New reaches the primary through the rotator's URL. The application signs in to database, or by default to the rotator's.
func New(adminURL secret.Value, database, probe string) (*Service, error) {
	admin, err := pgx.ParseConfig(adminURL.Reveal())
	if err != nil { // Its text may quote the password.
		return nil, errors.New("must be a URL such as postgres://rotator:PASSWORD@host/database, with punctuation in the password " +
			"percent-encoded, and any certificate that it names must be readable")
	}
	if hasSeveralHosts(admin) {
		return nil, errors.New("must name only the primary; list each other host under routes")
	}
	admin.RuntimeParams["application_name"] = "dungeonq"
	direct := admin.Copy()
	direct.Database = cmp.Or(database, admin.Database, admin.User)
	s := &Service{probe: probe, rotator: newEndpoint(admin), inherited: func() url.Values { return tlsSettings(adminURL) }}
	s.addRoute(direct)
	return s, nil
}

// AddRoute adds another way in, such as a pooler, as host:port or as a URL. It has the TLS settings
// of the rotator's URL, but for those that it gives itself.
func (s *Service) AddRoute(address string) error {
	errForm := errors.New("must be host:port, or a URL without a user, such as postgres://pooler:6432/orders?sslmode=require")
	if strings.Contains(address, "@") {
		return errForm
	}
	if !strings.Contains(address, "://") {
		address = "postgres://" + address
	}
	route, err := pgx.ParseConfig(withDefaults(address, s.inherited()))
	if err != nil {
		return errForm
	}
	if hasSeveralHosts(route) {
		return errors.New("must name one host, since each is proven by itself")
	}
	route.Database = cmp.Or(route.Database, s.routes[0].config().Database)
	s.addRoute(route)
	return nil
}

func (s *Service) addRoute(route *pgx.ConnConfig) {
	// A server that asks for nothing, or for the password itself, gets nothing. MD5 is for a role that has not been rotated yet.
	route.Password, route.RequireAuth = "", "scram-sha-256,md5"
	s.routes = append(s.routes, newEndpoint(route))
}

func hasSeveralHosts(c *pgx.ConnConfig) bool {
	return slices.ContainsFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != c.Host || f.Port != c.Port })
}

// keywordSetting matches one setting of a connection string of the form "host=db sslmode=require".
var keywordSetting = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))`)

// tlsSettings returns the settings of a connection string that concern TLS.
func tlsSettings(connection secret.Value) url.Values {
	all := url.Values{}
	if text := connection.Reveal(); strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://") {
		all = queryOf(text)
	} else {
		for _, match := range keywordSetting.FindAllStringSubmatch(text, -1) {
			all.Set(match[1], match[2]+match[3])
		}
	}
	settings := url.Values{}
	for name, values := range all {
		if strings.HasPrefix(name, "ssl") || name == "channel_binding" {
			settings[name] = values
		}
	}
	// That the primary needs no TLS is no reason not to try it elsewhere. How a handshake starts
	// depends on the version of whatever answers, and has no bearing on what is verified.
	if mode := settings.Get("sslmode"); mode == "disable" || mode == "allow" {
		settings.Del("sslmode")
	}
	settings.Del("sslnegotiation")
	return settings
}

// queryOf returns the settings of a connection URL. Unlike in a web address, a plus sign there stands for itself.
func queryOf(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B")) // pgx judges whether it is valid.
	return values
}

// withDefaults adds to a connection URL each setting that it lacks. One that turns TLS off gets none.
func withDefaults(address string, defaults url.Values) string {
	own := queryOf(address)
	for name := range own {
		defaults.Del(name)
	}
	if len(defaults) == 0 || own.Get("sslmode") == "disable" {
		return address
	}
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return strings.TrimSuffix(address, "&") + separator + strings.ReplaceAll(defaults.Encode(), "+", "%20")
}

// Routes implements [rotation.Service].
func (s *Service) Routes() []string {
	names := make([]string, len(s.routes))
	for i, route := range s.routes {
		names[i] = route.name
	}
	return names
}

func routeName(c *pgx.ConnConfig) string {
	return net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
}

// Probe implements [rotation.Service].
func (s *Service) Probe(ctx context.Context, c rotation.Credential) error {
	route := s.routes[0]
	connect := func(ctx context.Context) (*pgx.Conn, error) {
		// If a library that the role loads keeps the application out, it must keep the probe out too.
		return route.connectAs(ctx, route.config(), c, nil)
	}
	return withConnection(ctx, connect, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "BEGIN READ ONLY, NOT DEFERRABLE; "+s.probe) // Closing the connection rolls it back.
		return err
	})
}
