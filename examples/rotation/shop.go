package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"

	"github.com/jackc/pgx/v5"
)

// createRoles makes the shop's role, and a role that may change its password and end its sessions.
const createRoles = `CREATE ROLE demo_shop LOGIN PASSWORD '%s';
	CREATE ROLE demo_rotator LOGIN CREATEROLE PASSWORD '%s';
	GRANT pg_signal_backend TO demo_rotator;
	GRANT demo_shop TO demo_rotator WITH ADMIN OPTION`

// A shop is a web site that needs its database. It keeps the database's password in a file.
type shop struct {
	site          *httptest.Server
	database      url.URL
	superuser     *pgx.Conn
	passwordFile  string
	firstPassword string // the one that the intruder steals
	rotatorURL    string
}

func openShop(ctx context.Context, superuserURL, passwordFile string) (*shop, error) {
	database, err := url.Parse(superuserURL)
	if err != nil {
		return nil, err
	}
	s := &shop{database: *database, passwordFile: passwordFile, firstPassword: rand.Text()}
	if err := os.WriteFile(passwordFile, []byte(s.firstPassword), 0o600); err != nil {
		return nil, err
	}
	s.superuser, err = pgx.Connect(ctx, superuserURL)
	if err != nil {
		return nil, err
	}
	// CREATE ROLE takes no parameters. rand.Text gives only letters and digits, which need no quoting.
	rotatorPassword := rand.Text()
	if _, err := s.superuser.Exec(ctx, fmt.Sprintf(createRoles, s.firstPassword, rotatorPassword)); err != nil {
		s.superuser.Close(ctx)
		return nil, fmt.Errorf("create the roles: %w", err)
	}
	s.rotatorURL = s.databaseURL("demo_rotator", rotatorPassword)
	s.site = httptest.NewServer(s)
	return s, nil
}

func (s *shop) databaseURL(role, password string) string {
	address := s.database
	address.User = url.UserPassword(role, password)
	return address.String()
}

// ServeHTTP answers 200 if the shop can reach its database. It reads the password anew
// for each connection, so this shop needs no reload after a rotation.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	password, err := os.ReadFile(s.passwordFile)
	if err != nil {
		http.Error(w, "the password cannot be read", http.StatusServiceUnavailable)
		return
	}
	conn, err := pgx.Connect(r.Context(), s.databaseURL("demo_shop", string(password)))
	if err != nil {
		http.Error(w, "the database cannot be reached", http.StatusServiceUnavailable)
		return
	}
	conn.Close(r.Context())
}

// close stops the site and drops the roles.
func (s *shop) close(ctx context.Context) {
	s.site.Close()
	if _, err := s.superuser.Exec(ctx, `DROP ROLE demo_rotator, demo_shop`); err != nil {
		fmt.Fprintln(os.Stderr, "Could not drop the roles demo_rotator and demo_shop; drop them by hand:", err)
	}
	s.superuser.Close(ctx)
}
