package server

import (
	"context"
	"errors"
	"time"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/store"
)

const (
	restoreDatabase = "stop the server, keep a copy of the data directory as it is, and restore the database from your backup."
	mendUpgrade     = "make room in the data directory for a copy of the database. If it has room, keep running the older release."
	restoreKey      = "put this installation's key file back from your backup."
)

// checkStored examines the key, the database and the journal, and returns the time of the last event if that can be read.
func (h Home) checkStored(ctx context.Context) (checks []Check, lastEvent time.Time, err error) {
	db, err := h.connectDatabase(ctx)
	if errors.Is(err, ErrNoInstall) {
		return nil, lastEvent, err
	} else if err != nil {
		database := Check{Name: "database", Detail: err.Error(), Remedy: restoreDatabase}
		if errors.Is(err, store.ErrNewer) {
			database.Detail = "it was written by a newer release"
			database.Remedy = "run that release or a later one."
		}
		unread := Check{Name: "journal", Detail: "not checked, since the database does not open", Remedy: "mend the database first."}
		return []Check{h.checkKey(""), database, unread}, lastEvent, nil
	}
	defer db.Close()
	database := passed("database", "every page and index is intact")
	if !h.Database.IsZero() {
		database.Detail = "PostgreSQL answers"
	}
	if err := db.Check(ctx); err != nil {
		database = Check{Name: "database", Detail: err.Error(), Remedy: restoreDatabase}
	}
	var upgrade []Check
	anchorFile := h.Dir.AnchorFile()
	if db.NeedsUpgrade() { // the rest is checked on a copy, which also rehearses the upgrade
		copied, err := h.upgradedCopy(ctx, db)
		if err != nil {
			unread := Check{Name: "journal", Detail: "not checked, since no upgraded copy could be made", Remedy: "mend that first."}
			return []Check{h.checkKey(""), database, {Name: "upgrade", Detail: err.Error(), Remedy: mendUpgrade}, unread}, lastEvent, nil
		}
		defer copied.close()
		upgrade = []Check{passed("upgrade", "pending: starting this release's server takes the database from schema version %d to %d, "+
			"which worked on a copy", db.Version(), db.LatestVersion())}
		db, anchorFile = copied.db, copied.anchorFile()
	}
	installed, err := journal.Installed(db.Read(ctx))
	if errors.Is(err, store.ErrNoRow) {
		return nil, lastEvent, h.Dir.noInstallation()
	} else if err != nil {
		database = Check{Name: "database", Detail: err.Error(), Remedy: restoreDatabase}
	}
	if last, err := journal.Search(db.Read(ctx), "", store.Page{Limit: 1}); err == nil && len(last) == 1 {
		lastEvent = time.UnixMilli(last[0].Body.Now)
	}
	checks = append([]Check{h.checkKey(installed.KeyID), database}, upgrade...)
	return append(checks, h.checkJournal(ctx, db, anchorFile, installed.KeyID)), lastEvent, nil
}

func (h Home) checkJournal(ctx context.Context, db *store.DB, anchorFile, keyID string) Check {
	damaged := func(detail string) Check {
		return Check{Name: "journal", Detail: detail, Remedy: "the record was damaged or altered: " + restoreDatabase}
	}
	length, err := journal.CheckChain(db.Read(ctx))
	if err != nil {
		return damaged(err.Error())
	}
	chain := page.Count(length, "event") + " in an unbroken chain"
	ring, err := keys.Load(h.keyFile())
	if err != nil || ring.ID() != keyID { // which the key's own check reports
		return passed("journal", "%s", chain)
	}
	notary := journal.Notary{DB: db, Key: ring.Evidence(), Anchor: anchorFile}
	switch c, err := notary.Audit(db.Read(ctx)); {
	case errors.Is(err, journal.ErrPruned):
		return h.Dir.failed("journal", err, "")
	case err != nil: // whose own remedy would be to run doctor
		return damaged(h.Dir.failed("journal", err, "").Detail)
	default:
		return passed("journal", "%s, and all %d signed entries match the checkpoint", chain, c.Size)
	}
}

// checkKey is given the id that the database expects, or "" if that cannot be read.
func (h Home) checkKey(want string) Check {
	switch ring, err := keys.Load(h.keyFile()); {
	case err != nil:
		return Check{Name: "key", Detail: err.Error(), Remedy: restoreKey}
	case want == "":
		return passed("key", "%s is readable, but could not be compared with the database", ring.ID())
	case want != ring.ID():
		return Check{Name: "key", Detail: h.keyFile() + " is not the key of this database", Remedy: restoreKey}
	}
	return passed("key", "%s is this database's", want)
}
