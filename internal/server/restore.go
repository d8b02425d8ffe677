package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/carryover"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

var errReplicaConnected = ErrInUse.Saying("a replica is connected to the database; stop them all first.")

// RestoreOptions say what to restore, and how.
type RestoreOptions struct {
	File string
	// NoCarryOver leaves members and decoys as the backup has them. The later changes are still listed.
	NoCarryOver bool
}

// A restoration is one restore in progress.
type restoration struct {
	RestoreOptions
	home       Home
	work       Dir
	staged     *Installation     // the backup, copied into work and upgraded
	checkpoint record.Checkpoint // the backup's last
	report     RestoreReport
}

// Restore makes a backup the installation's database, at the latest schema version. All
// of its checks and changes are made on a copy, so a refusal leaves everything as it was.
func (h Home) Restore(ctx context.Context, options RestoreOptions) (RestoreReport, error) {
	if _, err := keys.Load(h.keyFile()); err != nil {
		return RestoreReport{}, ErrKey.Saying("%v; a backup holds no key, so put the installation's key file there first.", err)
	}
	lock, marker, err := h.Dir.hold()
	if err != nil {
		return RestoreReport{}, err
	}
	defer lock.Close()
	work, err := disk.NewWorkDir(string(h.Dir))
	if err != nil {
		return RestoreReport{}, err
	}
	defer work.Remove()
	r := &restoration{RestoreOptions: options, home: h, work: Dir(work.Path)}
	if err := r.stage(ctx); err != nil {
		return RestoreReport{}, err
	}
	defer r.staged.Close()
	if h.Database.IsZero() {
		err = r.intoSQLite(ctx)
	} else {
		err = r.intoPostgres(ctx)
	}
	if err == nil && marker.Instance == "" { // last, so that a refusal leaves no installation behind
		_, err = h.Dir.mark(Marker{Mode: liveMode})
	}
	return r.report, err
}

// stage opens a copy of the backup, and checks its key and its whole log.
func (r *restoration) stage(ctx context.Context) error {
	invalid := ErrBackup.Saying("%s is not a whole backup; name a file that `dungeonq backup` wrote.", r.File)
	if err := copyDatabaseFile(r.work.DatabaseFile(), r.File); err != nil {
		return ErrBackup.Saying("%v.", err)
	}
	db, err := store.Connect(ctx, r.work.DatabaseFile(), store.Schema, time.Now)
	if errors.Is(err, store.ErrNewer) {
		return err
	} else if err != nil {
		return invalid
	}
	if err := db.Upgrade(ctx, nil); err != nil {
		db.Close()
		return ErrBackup.Saying("%s could not be upgraded: %v.", r.File, err)
	}
	r.staged, err = Home{Dir: r.work, Key: r.home.keyFile()}.load(ctx, db, func() error { return invalid })
	if errors.Is(err, ErrKey) {
		return err
	} else if err != nil {
		return invalid
	}
	if r.checkpoint, err = r.staged.Notary.Audit(db.Read(ctx)); err != nil {
		db.Close()
		return err
	}
	return nil
}

func (r *restoration) intoSQLite(ctx context.Context) error {
	if err := r.prepare(ctx, r.home.Dir.DatabaseFile()); err != nil {
		return err
	}
	if err := errors.Join(r.staged.Close(), store.CheckClosed(r.work.DatabaseFile())); err != nil {
		return err
	}
	// The old database is set aside with its write-ahead log, which would corrupt the new one.
	live, aside := r.home.Dir.DatabaseFile(), r.home.Dir.datedFile("replaced")
	if err := os.Link(live, aside); err == nil {
		r.report.Replaced = aside
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Link(live+"-wal", aside+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.RemoveAll(live+"-wal"), os.RemoveAll(live+"-shm")); err != nil {
		return err
	}
	return disk.Rename(r.work.DatabaseFile(), live)
}

func (r *restoration) intoPostgres(ctx context.Context) error {
	db, err := store.Connect(ctx, r.home.database(), store.Schema, time.Now)
	if err != nil {
		return err
	}
	defer db.Close()
	if shared, err := db.Shared(ctx); err != nil {
		return err
	} else if shared {
		return errReplicaConnected
	}
	replaced := r.home.Dir.DatabaseFile() // what an empty database replaces, in a move from SQLite
	if db.Version() > 0 {
		if replaced, err = r.setPostgresAside(ctx, db); err != nil {
			return err
		}
	}
	if err := r.prepare(ctx, replaced); err != nil {
		return err
	}
	err = db.ReplaceWith(ctx, r.staged.DB)
	if errors.Is(err, store.ErrShared) { // one started meanwhile
		return errReplicaConnected
	}
	return err
}

// setPostgresAside keeps the rows that are about to be overwritten, and returns the file to carry changes over from.
func (r *restoration) setPostgresAside(ctx context.Context, db *store.DB) (string, error) {
	installed, err := journal.Installed(db.Read(ctx))
	if errors.Is(err, store.ErrNoRow) {
		return r.home.Dir.DatabaseFile(), nil
	} else if err != nil {
		return "", fmt.Errorf("find out whose database it is: %w; restore into an empty one", err)
	}
	if installed.ID != r.staged.ID {
		return "", ErrForeign.Saying("the database holds another installation; restore into an empty one.")
	}
	aside := r.home.Dir.datedFile("replaced")
	if err := writeCopy(ctx, db, aside); err == nil {
		r.report.Replaced = aside
	} else if !r.NoCarryOver {
		return "", ErrBackup.Saying("what the database holds now could not be kept (%v); "+
			"restore into an empty database, or overwrite this one with --no-carry-over.", err)
	}
	return aside, nil
}

// prepare turns the staged backup into the database that the server will find: it begins a
// new log, ends what may have been used up, and carries later changes over from the file replacedPath.
func (r *restoration) prepare(ctx context.Context, replacedPath string) error {
	i := r.staged
	replaced, unreadable := r.openReplaced(ctx, replacedPath)
	if unreadable == nil {
		defer replaced.Close()
	}
	// The staged database has no other writer, so this function runs only once.
	err := i.DB.Update(ctx, func(tx *store.Tx) error {
		var judge *carryover.Judge
		if unreadable == nil {
			var err error
			notary := i.Notary
			notary.Anchor = r.home.Dir.AnchorFile()
			if judge, err = carryover.NewJudge(notary, i.DB.Read(ctx), replaced.Read(ctx), r.NoCarryOver); err != nil {
				return err
			}
		}
		i.Notary.Begin(tx, i.ID, r.checkpoint)
		sequence := journal.Append(tx, journal.Fact{Kind: "RESTORED", Subject: i.ID, Details: struct {
			From string `json:"fromCheckpoint"`
		}{r.checkpoint.Note}})
		auth.Restored(tx)
		i.NewControl("").Restored(tx)
		if judge != nil {
			unreadable = errors.Join(judge.JournalError,
				i.People.CarryOver(tx, judge, replaced.Read(ctx)), i.Planter.CarryOver(tx, judge, replaced.Read(ctx)))
			r.report.CarriedOver, r.report.LeftOut = judge.CarriedOver, judge.LeftOut
			r.report.noteLosses(tx, replaced.Read(ctx), judge.RolledBack)
		}
		if err := ctx.Err(); err != nil { // an interruption must not pass for a damaged database
			return err
		}
		if err := r.report.complete(tx, unreadable); err != nil {
			return err
		}
		holdRestoreAlert(tx, r.report.alert(sequence))
		return nil
	})
	if err != nil {
		return err
	}
	// Signed now, since another restore may follow before any server starts, and would otherwise leave these changes out.
	_, err = i.Notary.Sign(ctx)
	return err
}

// openReplaced opens an upgraded copy of the database that is being replaced, if it is this installation's.
func (r *restoration) openReplaced(ctx context.Context, path string) (*store.DB, error) {
	copied := r.work.Path("replaced.db")
	if err := copyDatabaseFile(copied, path); errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is none, or no copy of it could be made")
	} else if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, copied, store.Schema, time.Now)
	if errors.Is(err, store.ErrNewer) {
		return nil, errors.New("a newer release wrote it")
	} else if err != nil {
		return nil, err
	}
	installed, err := journal.Installed(db.Read(ctx))
	if errors.Is(err, store.ErrNoRow) || err == nil && installed != r.staged.Installation {
		err = errors.New("it does not hold this installation")
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// copyDatabaseFile copies an SQLite database that is not in use. One that was not closed has its last commits in its write-ahead log.
func copyDatabaseFile(to, from string) error {
	if err := copyFile(to, from); err != nil {
		return err
	}
	if err := copyFile(to+"-wal", from+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func copyFile(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
