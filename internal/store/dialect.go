package store

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
)

// A dialect is all that differs between the databases. Every query is written once, for both.
type dialect struct {
	goose  goose.Dialect
	exists func(ctx context.Context, where string) (bool, error)
	open   func(where string, latestVersion int) (*sql.DB, error)
	types  *strings.Replacer // from those of the migrations

	begin, commit     string
	beginSchemaChange string // follows begin
	emptyTable        string // precedes the table's name
	check             string
	hasVersionTable   string
	otherClients      string // names each connection that another process of ours has to the database

	insertRows int           // in one statement
	patience   time.Duration // for one statement, if there is a network
}

func dialectOf(where string) *dialect {
	if IsPostgres(where) {
		return postgres
	}
	return sqlite
}
