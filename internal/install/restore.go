package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/observer"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/detect/plant"
	"github.com/dungeonq/dungeonq/internal/edge"
	"github.com/dungeonq/dungeonq/internal/install/carryover"
)

var errReplicaConnected = ErrInUse.Withf("a replica is connected to the database; stop them all first.")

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
	kinds      edge.Kinds        // of decoy, to recognise the credentials that are carried over
	work       Dir               // a temporary directory inside the data directory
	staged     *Installation     // the backup, copied into work and upgraded
	checkpoint record.Checkpoint // the backup's last checkpoint
	report     RestoreReport
}

// Restore makes a backup the installation's database, at the latest schema version. All
// of its checks and changes are made on a copy, so a refusal leaves everything as it was.
func (h Home) Restore(ctx context.Context, kinds edge.Kinds, options RestoreOptions) (RestoreReport, error) {
	if _, err := keyring.Load(h.keyFile()); err != nil {
		return RestoreReport{}, ErrKey.Withf("%v; a backup holds no key, so put the installation's key file there first.", err)
	}
	lock, marker, err := h.Dir.createAndLock()
	if err != nil {
		return RestoreReport{}, err
	}
	defer lock.Close()
	work, err := disk.NewWorkDir(string(h.Dir))
	if err != nil {
		return RestoreReport{}, err
	}
	defer work.Remove()
	r := &restoration{RestoreOptions: options, home: h, kinds: kinds, work: Dir(work.Path)}
	if err := r.stage(ctx); err != nil {
		return RestoreReport{}, err
	}
	defer r.staged.Close()
	if h.usesSQLite() {
		err = r.intoSQLite(ctx)
	} else {
		err = r.intoPostgres(ctx)
	}
	if err != nil {
		return RestoreReport{}, err
	}
	if marker.Instance == "" { // This comes last, so that a refusal leaves no installation behind.
		if _, err := h.Dir.writeMarker(Marker{Mode: LiveMode}); err != nil {
			return RestoreReport{}, err
		}
	}
	return r.report, nil
}

// stage opens a copy of the backup, and checks its key and its whole log.
func (r *restoration) stage(ctx context.Context) error {
	errInvalid := ErrBackup.Withf("%s is not a whole backup; name a file that `dungeonq backup` wrote.", r.File)
	if err := copyDatabaseFile(r.work.DatabaseFile(), r.File); err != nil {
		return ErrBackup.Withf("%v.", err)
	}
	db, err := database.Connect(ctx, r.work.DatabaseFile(), database.Schema, time.Now)
	if errors.Is(err, database.ErrNewer) {
		return err
	}
	if err != nil {
		return errInvalid
	}
	if err := db.Upgrade(ctx, nil); err != nil {
		db.Close()
		return ErrBackup.Withf("%s could not be upgraded: %v.", r.File, err)
	}
	r.staged, err = Home{Dir: r.work, Key: r.home.keyFile()}.load(ctx, db, func() error { return errInvalid })
	if errors.Is(err, ErrKey) {
		return err
	}
	if err != nil {
		return errInvalid
	}
	if r.checkpoint, err = r.staged.Checkpointer.Audit(db.Read(ctx)); err != nil {
		db.Close()
		return err
	}
	return nil
}

// intoSQLite puts the staged database in the place of the directory's file.
func (r *restoration) intoSQLite(ctx context.Context) error {
	if err := r.prepare(ctx, r.home.Dir.DatabaseFile()); err != nil {
		return err
	}
	if err := errors.Join(r.staged.Close(), database.CheckClosed(r.work.DatabaseFile())); err != nil {
		return err
	}
	// The old database gets a second name, so that the final rename can replace it in one step. Its
	// write-ahead log goes with it. If that were left in place, SQLite would apply it to the new database.
	live := r.home.Dir.DatabaseFile()
	aside := r.home.Dir.datedFile("replaced")
	err := os.Link(live, aside)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("keep the replaced database: %w", err)
	}
	if err == nil {
		r.report.Replaced = aside
	}
	if err := os.Link(live+"-wal", aside+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.RemoveAll(live+"-wal"), os.RemoveAll(live+"-shm")); err != nil {
		return err
	}
	return disk.Rename(r.work.DatabaseFile(), live)
}

// intoPostgres replaces the rows of the PostgreSQL database with the staged ones.
func (r *restoration) intoPostgres(ctx context.Context) error {
	db, err := database.Connect(ctx, r.home.databaseLocation(), database.Schema, time.Now)
	if err != nil {
		return err
	}
	defer db.Close()
	shared, err := db.Shared(ctx)
	if err != nil {
		return err
	}
	if shared {
		return errReplicaConnected
	}
	// If PostgreSQL is empty, the operator may be moving from SQLite. Later changes are then in the directory's file.
	replaced := r.home.Dir.DatabaseFile()
	if db.Version() > 0 {
		if replaced, err = r.setPostgresAside(ctx, db); err != nil {
			return err
		}
	}
	if err := r.prepare(ctx, replaced); err != nil {
		return err
	}
	err = db.ReplaceWith(ctx, r.staged.DB)
	if errors.Is(err, database.ErrShared) { // one started meanwhile
		return errReplicaConnected
	}
	return err
}

// setPostgresAside keeps the rows that are about to be overwritten, and returns the file to carry changes over from.
func (r *restoration) setPostgresAside(ctx context.Context, db *database.DB) (string, error) {
	installed, err := journal.Installed(db.Read(ctx))
	if errors.Is(err, database.ErrNoRow) {
		return r.home.Dir.DatabaseFile(), nil
	}
	if err != nil {
		return "", fmt.Errorf("find out whose database it is: %w; restore into an empty one", err)
	}
	if installed.ID != r.staged.ID {
		return "", ErrForeign.Withf("the database holds another installation; restore into an empty one.")
	}
	aside := r.home.Dir.datedFile("replaced")
	err = writeCopy(ctx, db, aside)
	if err != nil && !r.NoCarryOver {
		return "", ErrBackup.Withf("what the database holds now could not be kept (%v); "+
			"restore into an empty database, or overwrite this one with --no-carry-over.", err)
	}
	if err == nil {
		r.report.Replaced = aside
	}
	return aside, nil
}

// prepare turns the staged backup into the database that the server will find.
//
// It begins a new log, because entries after the backup may have been signed, and one log
// must never have two histories. It ends sessions, approvals and one-time codes,
// because any of them may have been used or revoked since the backup. Then it
// carries later changes to members and decoys over from the database at replacedPath.
// If that cannot be read, the restore goes ahead, and its report says so.
func (r *restoration) prepare(ctx context.Context, replacedPath string) error {
	i := r.staged
	replaced, unreadable := r.openReplaced(ctx, replacedPath)
	if unreadable == nil {
		defer replaced.Close()
	}
	// The staged database has no other writer, so this function runs only once.
	err := i.DB.Update(ctx, func(tx *database.Tx) error {
		var judge *carryover.Judge
		if unreadable == nil {
			var err error
			checkpointer := i.Checkpointer
			checkpointer.Anchor = r.home.Dir.AnchorFile()
			if judge, err = carryover.NewJudge(checkpointer, i.DB.Read(ctx), replaced.Read(ctx), r.NoCarryOver); err != nil {
				return err
			}
		}
		i.Checkpointer.Begin(tx, i.ID, r.checkpoint)
		sequence := journal.Append(tx, journal.Fact{Kind: "RESTORED", Subject: i.ID, Details: struct {
			From string `json:"fromCheckpoint"`
		}{r.checkpoint.Note}})
		auth.ResetAfterRestore(tx)
		observer.ForgetAll(tx)
		i.NewApprovals("").EndRequestsAfterRestore(tx)
		if judge != nil {
			planter := plant.NewPlanter(i.DB, i.Ring, r.kinds)
			unreadable = errors.Join(judge.JournalError,
				i.Auth.CarryOver(tx, judge, replaced.Read(ctx)), planter.CarryOver(tx, judge, replaced.Read(ctx)))
			r.report.CarriedOver, r.report.LeftOut = judge.CarriedOver, judge.LeftOut
			r.report.noteLosses(tx, replaced.Read(ctx), judge.RolledBack)
		}
		if err := ctx.Err(); err != nil { // an interruption must not pass for a damaged database
			return err
		}
		if err := r.report.complete(tx, unreadable); err != nil {
			return err
		}
		saveRestoreAlert(tx, r.report.alert(sequence))
		return nil
	})
	if err != nil {
		return err
	}
	// A restore trusts only signed changes, and another one may follow before any server has started to sign these.
	if _, err := i.Checkpointer.Sign(ctx); err != nil {
		return fmt.Errorf("sign the restored log: %w", err)
	}
	return nil
}

// openReplaced opens an upgraded copy of the database that is being replaced, if it is this installation's.
func (r *restoration) openReplaced(ctx context.Context, path string) (*database.DB, error) {
	copied := r.work.Path("replaced.db")
	err := copyDatabaseFile(copied, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is none, or no copy of it could be made")
	}
	if err != nil {
		return nil, err
	}
	db, err := database.Open(ctx, copied, database.Schema, time.Now)
	if errors.Is(err, database.ErrNewer) {
		return nil, errors.New("a newer release wrote it")
	}
	if err != nil {
		return nil, err
	}
	installed, err := journal.Installed(db.Read(ctx))
	if errors.Is(err, database.ErrNoRow) || err == nil && installed != r.staged.Installation {
		err = errors.New("it does not hold this installation")
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}
