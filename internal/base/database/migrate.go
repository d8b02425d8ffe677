package database

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// Refusals of a database's schema version.
var (
	ErrNewer = refusal.New(refusal.Invalid, "DATABASE_NEWER",
		"The database was written by a newer release and was left untouched. Run that release or a later one.")
	ErrOlderReplica = refusal.New(refusal.Conflict, "OLDER_REPLICA_RUNNING",
		"The database needs an upgrade, but a process of an older release is connected to it, so it was left untouched. "+
			"Stop every older replica, take a backup, and then start the replicas of this release.")
)

// readMigrations returns the text of each migration. Version n of the schema is the result of the first n.
func readMigrations(schema fs.FS) ([]string, error) {
	names, err := fs.Glob(schema, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	var migrations []string
	for i, name := range names {
		if version, err := goose.NumericComponent(name); err != nil || version != int64(i+1) {
			return nil, fmt.Errorf("migration %s should have the number %d", name, i+1)
		}
		text, err := fs.ReadFile(schema, name)
		if err != nil {
			return nil, err
		}
		if strings.Contains(string(text), "+goose Down") || strings.Contains(string(text), "+goose NO TRANSACTION") {
			return nil, fmt.Errorf("migration %s is run whole and in a transaction, so it can only have an Up section", name)
		}
		migrations = append(migrations, string(text))
	}
	return migrations, nil
}

// Version is the database's schema version when it was opened or last upgraded. It is 0 for an empty database.
func (db *DB) Version() int { return db.version }

// LatestVersion is the schema version that this release works on.
func (db *DB) LatestVersion() int { return len(db.migrations) }

// NeedsUpgrade reports whether the database is behind this release, whose queries may then fail on it.
func (db *DB) NeedsUpgrade() bool { return db.version < db.LatestVersion() }

// CheckVersion returns [ErrNewer] if a newer release has upgraded the database since it was opened.
func (db *DB) CheckVersion(ctx context.Context) error {
	_, err := db.readVersion(db.Read(ctx))
	return err
}

// readVersion returns the schema version. It does not use goose's own query, which creates the version table if that is missing.
func (db *DB) readVersion(r Reader) (int, error) {
	versioned, err := Value[bool](r, db.hasVersionTable)
	if err != nil {
		return 0, err
	}
	if !versioned {
		return 0, nil
	}
	version, err := Value[int](r, `SELECT coalesce(max(version_id), 0) FROM `+goose.DefaultTablename)
	switch {
	case err != nil:
		return 0, err
	case version < 0:
		return 0, fmt.Errorf("the database is damaged: its schema version is %d", version)
	case version > db.LatestVersion():
		return 0, ErrNewer
	}
	return version, nil
}

// Upgrade brings the database to the latest schema version. Call it before the DB is shared between goroutines.
//
// All of the migrations run in one transaction, so the database is never left
// between two releases. If approve is not nil, it is called before the commit
// with a Reader of the upgraded data, while other connections still see the old
// data and no other process can write. If it fails, nothing has changed.
func (db *DB) Upgrade(ctx context.Context, approve func(Reader) error) error {
	if !db.NeedsUpgrade() {
		return nil
	}
	// Checked first, so that a refusal takes no lock that would stall a running replica.
	if err := db.awaitOlderReplicas(ctx); err != nil {
		return err
	}
	return db.changeSchema(ctx, func(tx *Tx, version int) error {
		if version == db.LatestVersion() { // another replica has just done it
			return nil
		}
		if err := db.migrate(tx, version); err != nil {
			return err
		}
		if approve != nil {
			if err := approve(tx); err != nil {
				return err
			}
		}
		return db.refuseOlderReplicas(tx) // one may have started meanwhile
	})
}

// refuseOlderReplicas returns [ErrOlderReplica] if a process of an older release is connected.
// Its statements could all fail on the new schema.
func (db *DB) refuseOlderReplicas(r Reader) error {
	if db.version == 0 {
		return nil
	}
	names, err := All(r, Column[string], db.otherClients)
	if err != nil {
		return fmt.Errorf("list the database's clients: %w", err)
	}
	for _, name := range names {
		if !strings.HasSuffix(name, versionSuffix(db.LatestVersion())) {
			return ErrOlderReplica
		}
	}
	return nil
}

// awaitOlderReplicas allows a second for PostgreSQL to notice that a replica has just been stopped.
func (db *DB) awaitOlderReplicas(ctx context.Context) error {
	deadline := time.Now().Add(time.Second)
	for {
		err := db.refuseOlderReplicas(db.Read(ctx))
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// changeSchema runs fn, which must leave the database at the latest version, in
// a transaction of its own. It has no watchdog, since a large table takes long to rebuild.
func (db *DB) changeSchema(ctx context.Context, fn func(tx *Tx, version int) error) error {
	conn, err := db.connect(ctx, 0)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer conn.discard() // which rolls back unless the commit was reached
	if err := conn.execUnprepared(db.begin + db.beginSchemaChange); err != nil {
		return fmt.Errorf("lock the database: %w", err)
	}
	tx := &Tx{Now: db.Now(), conn: conn}
	version, err := db.readVersion(tx)
	if err != nil {
		return err
	}
	if err := fn(tx, version); err != nil {
		return err
	}
	if tx.err != nil {
		return tx.err
	}
	if err := conn.execUnprepared(db.commit); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	db.version = db.LatestVersion()
	return nil
}

// migrate runs the migrations that follow a version, and records them in goose's
// table. Goose's own runner is not used because it commits after each one.
func (db *DB) migrate(tx *Tx, from int) error {
	ctx := tx.conn.ctx
	versions, err := database.NewStore(db.goose, goose.DefaultTablename)
	if err != nil {
		return err
	}
	versioned, err := Value[bool](tx, db.hasVersionTable)
	if err != nil {
		return err
	}
	if !versioned {
		if err := versions.CreateVersionTable(ctx, tx.conn); err != nil {
			return fmt.Errorf("create the version table: %w", err)
		}
		if err := versions.Insert(ctx, tx.conn, database.InsertRequest{Version: 0}); err != nil {
			return fmt.Errorf("record schema version 0: %w", err)
		}
	}
	for version := from + 1; version <= db.LatestVersion(); version++ {
		if err := tx.conn.execUnprepared(db.types.Replace(db.migrations[version-1])); err != nil {
			return fmt.Errorf("migrate the database to schema version %d: %w", version, err)
		}
		if err := versions.Insert(ctx, tx.conn, database.InsertRequest{Version: int64(version)}); err != nil {
			return fmt.Errorf("record schema version %d: %w", version, err)
		}
	}
	return nil
}
