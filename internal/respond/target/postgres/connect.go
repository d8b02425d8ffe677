package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dungeonq/dungeonq/internal/respond/rotation"
)

// A role can set defaults for itself, and for everyone who connects to a database that it owns.
// Whoever has stolen its password can therefore give our sessions a time limit of one millisecond,
// or a library that fails to load. A parameter sent when connecting overrides such a default before
// any statement runs, so we send one for each setting that could stop our first statement.

// timeLimits are those settings that limit time, in the order in which PostgreSQL gained them. A
// server refuses a parameter that it does not know.
var timeLimits = []string{
	"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout",
	"idle_session_timeout", // from version 14
	"transaction_timeout",  // from version 17
}

const timeLimitsOfEveryVersion = 3

// noLibraries keeps a default from making each connection fail.
var noLibraries = map[string]string{"local_preload_libraries": ""}

// An endpoint is one address, and what has been learned about the parameters that it takes.
type endpoint struct {
	name   string
	config func() *pgx.ConnConfig // returns a copy; a closure, since it may hold the rotator's password
	// unknownLimits counts the timeLimits, from the end, that its server is too old for.
	unknownLimits atomic.Int32
	// isPooler means that it has refused parameters which any server takes.
	isPooler atomic.Bool
}

func newEndpoint(config *pgx.ConnConfig) *endpoint {
	config.ConnectTimeout = connectTimeout
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return &endpoint{name: routeName(config), config: config.Copy}
}

var errPooler = errors.New("it refuses the connection parameters that we send, as a pooler does; " +
	"point adminUrl directly at the primary, and list the pooler under routes")

// connectOverriding connects with no time limits and with these other parameters.
func (e *endpoint) connectOverriding(ctx context.Context, config *pgx.ConnConfig, more map[string]string) (*pgx.Conn, error) {
	for unknown := int(e.unknownLimits.Load()); ; unknown++ {
		limits := timeLimits[:len(timeLimits)-unknown]
		overriding := config.Copy()
		maps.Copy(overriding.RuntimeParams, more)
		for _, name := range limits {
			overriding.RuntimeParams[name] = "0"
		}
		conn, err := pgx.ConnectConfig(ctx, overriding)
		answer := serverError(err)
		switch {
		case err == nil:
			e.unknownLimits.Store(int32(unknown))
			return conn, nil
		case answer == nil:
			return nil, err
		case answer.Code == undefinedObject && len(limits) > timeLimitsOfEveryVersion:
			continue
		case refusesParameters(answer):
			return nil, fmt.Errorf("%w (%s)", errPooler, answer.Message)
		}
		return nil, err
	}
}

// connectAs signs in as the application's role. Its errors are those of [rotation.Service.SignIn], and [rotation.ErrNoSession].
func (e *endpoint) connectAs(
	ctx context.Context, config *pgx.ConnConfig, c rotation.Credential, more map[string]string,
) (*pgx.Conn, error) {
	config.User = c.User
	var err error
	for _, config.Password = range passwordForms(c.Secret) {
		var conn *pgx.Conn
		if !e.isPooler.Load() {
			conn, err = e.connectOverriding(ctx, config, more)
			e.isPooler.CompareAndSwap(false, errors.Is(err, errPooler))
		}
		if e.isPooler.Load() && conn == nil {
			conn, err = pgx.ConnectConfig(ctx, config)
		}
		if err == nil {
			return conn, nil
		}
		if err = explainSignIn(err); !errors.Is(err, rotation.ErrDenied) {
			break
		}
	}
	return nil, err
}

// otherDatabases are where the rotator goes if the role has shut it out of its own, as the owner of
// a database can. Everything that the rotator does applies to the whole server.
var otherDatabases = []string{"postgres", "template1"}

// connectRotator signs in as the rotator, to the configured database or else to one of the others.
func (s *Service) connectRotator(ctx context.Context) (*pgx.Conn, error) {
	config := s.rotator.config()
	conn, err := s.connectRotatorTo(ctx, config.Database)
	if !passedAuthentication(serverError(err)) && !errors.Is(err, errDefaults) {
		return conn, err
	}
	for _, database := range otherDatabases {
		if conn, errOther := s.connectRotatorTo(ctx, database); errOther == nil {
			return conn, nil
		}
	}
	return nil, err
}

// undoDatabaseDefaults undoes whatever else the database's owner has set for everyone who connects,
// including a role for them to act as. The settings of the transaction itself cannot be changed once it has begun.
const undoDatabaseDefaults = `
	SELECT set_config('role', 'none', false) FROM pg_roles
		WHERE rolname = current_user AND rolname <> session_user AND NOT (rolcreaterole OR rolsuper);
	SELECT set_config(name, boot_val, false) FROM pg_settings
		WHERE source = 'database' AND context = 'user' AND boot_val IS NOT NULL AND left(name, 12) <> 'transaction_'`

var errDefaults = errors.New("the database's default settings could not be undone")

func (s *Service) connectRotatorTo(ctx context.Context, database string) (*pgx.Conn, error) {
	config := s.rotator.config()
	config.Database = database
	// The role may also have defined operators in the database, to take the place of the real ones.
	// A deferrable transaction would wait for as long as the role kept one of its own open.
	parameters := map[string]string{"search_path": "pg_catalog", "client_encoding": "UTF8", "default_transaction_deferrable": "off"}
	maps.Copy(parameters, noLibraries)
	conn, err := s.rotator.connectOverriding(ctx, config, parameters)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, undoDatabaseDefaults); err != nil {
		conn.Close(ctx)
		return nil, fmt.Errorf("%w: %w", errDefaults, err)
	}
	return conn, nil
}

// work is done on a connection of its own, within [rotation.CallLimit].
type work func(context.Context, *pgx.Conn) error

func withConnection(ctx context.Context, connect func(context.Context) (*pgx.Conn, error), do work) error {
	ctx, cancel := context.WithTimeout(ctx, rotation.CallLimit)
	defer cancel()
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return do(ctx, conn)
}

func (s *Service) asRotator(ctx context.Context, do work) error {
	return withConnection(ctx, s.connectRotator, do)
}

func (s *Service) connectRole(ctx context.Context, route int, c rotation.Credential) (*pgx.Conn, error) {
	return s.routes[route].connectAs(ctx, s.routes[route].config(), c, noLibraries)
}

// asRole works in a transaction that is safe from the role's own defaults and operators, and never
// commits it. A transaction also keeps a pooler from handing each statement to another session.
func (s *Service) asRole(ctx context.Context, route int, c rotation.Credential, do work) error {
	connect := func(ctx context.Context) (*pgx.Conn, error) { return s.connectRole(ctx, route, c) }
	return withConnection(ctx, connect, func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;
			SET LOCAL search_path = pg_catalog; SET LOCAL ROLE NONE`); err != nil {
			return err
		}
		// Without this, a pooler would discard its session with the server rather than use it again.
		defer conn.Exec(ctx, `ROLLBACK`) //nolint:errcheck // Closing the connection has the same effect.
		return do(ctx, conn)
	})
}

// serverError returns the most telling of the answers in err, or nil if no server answered. With
// sslmode=prefer there can be two, and one may say only that pg_hba.conf has no line for that way of connecting.
func serverError(err error) *pgconn.PgError {
	answers := serverErrors(err)
	if i := slices.IndexFunc(answers, func(e *pgconn.PgError) bool { return !refusesTransport(e) }); i >= 0 {
		return answers[i]
	}
	if len(answers) > 0 {
		return answers[0]
	}
	return nil
}

func serverErrors(err error) []*pgconn.PgError {
	switch e := err.(type) { //nolint:errorlint // This is the walk over the wrapped errors.
	case *pgconn.PgError:
		return []*pgconn.PgError{e}
	case interface{ Unwrap() error }:
		return serverErrors(e.Unwrap())
	case interface{ Unwrap() []error }:
		var all []*pgconn.PgError
		for _, inner := range e.Unwrap() {
			all = append(all, serverErrors(inner)...)
		}
		return all
	}
	return nil
}

// The SQLSTATE codes that we act on. PgBouncer reports everything as a protocol violation, so only its message tells its errors apart.
const (
	protocolViolation    = "08P01"
	featureNotSupported  = "0A000"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	undefinedObject      = "42704"
	tooManyConnections   = "53300"
	lockNotAvailable     = "55P03"
	cannotConnectNow     = "57P03"
	idleSessionTimeout   = "57P05"
)

func refusesPassword(e *pgconn.PgError) bool {
	return e != nil && (e.Code == invalidPassword || e.Code == protocolViolation && strings.Contains(e.Message, "authentication failed"))
}

func refusesParameters(e *pgconn.PgError) bool {
	return e.Code == featureNotSupported || e.Code == protocolViolation && strings.Contains(e.Message, "startup parameter")
}

// refusesTransport reports whether the connection was turned away, whatever its password, for using TLS or for not using it.
func refusesTransport(e *pgconn.PgError) bool {
	return e.Code == invalidAuthorization && !passedAuthentication(e) ||
		e.Code == protocolViolation && strings.Contains(e.Message, "SSL required")
}

// passedAuthentication reports whether the server accepted the password and then refused a session.
// It runs these routines only after authentication. They check NOLOGIN, connection limits, the
// right to connect, and that the database exists. A pooler's own errors name no routine.
func passedAuthentication(e *pgconn.PgError) bool {
	return e != nil && slices.Contains([]string{"InitializeSessionUserId", "CheckMyDatabase", "InitPostgres"}, e.Routine)
}
