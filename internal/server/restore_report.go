package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/carryover"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A RestoreReport says what a restore did about the changes that were made after its backup.
type RestoreReport struct {
	// Replaced is the file that holds the database as it was before, if there was one.
	Replaced string `json:"replaced,omitzero"`
	// Unreadable is why all or part of the replaced database could not be read.
	Unreadable  string             `json:"unreadable,omitzero"`
	CarriedOver []carryover.Change `json:"carriedOver"`
	LeftOut     []carryover.Change `json:"leftOut"`
	// Warnings say what else the replaced database held that needs a person, and is now gone.
	Warnings []string `json:"warnings"`
	// Members is everyone who can sign in now.
	Members []RestoredMember `json:"members"`
}

// A RestoredMember is someone who can sign in after a restore.
type RestoredMember struct {
	Name string    `json:"username"`
	Role auth.Role `json:"role"`
}

func (m RestoredMember) String() string { return fmt.Sprintf("%s (%s)", m.Name, m.Role) }

// noteLosses warns of open incidents and unproven rotations that the backup does not have. One that cannot be read is not listed.
func (r *RestoreReport) noteLosses(restored *store.Tx, replaced store.Reader, rolledBack bool) {
	if rolledBack {
		r.Warnings = append(r.Warnings, "The replaced database is older than the last checkpoint that was signed here, so someone may "+
			"have rolled it back. Nothing that gives access was carried over, and later removals may be missing: review the members.")
	}
	open, _ := incident.ListOpen(replaced)
	for _, i := range open {
		if _, err := incident.Get(restored, i.ID); errors.Is(err, incident.ErrUnknown) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("Decoy %s was used after the backup, and that open incident is gone. "+
				"Rotate what it guards, if that is still needed.", canon.Clip(i.Decoy, 100)))
		}
	}
	targets, _ := govern.Targets(replaced)
	for _, t := range targets {
		if t.Unsettled {
			r.Warnings = append(r.Warnings, fmt.Sprintf("A rotation of %s was not proven, and can no longer be finished. Rotate it again.",
				canon.Clip(t.Name, 100)))
		}
	}
}

// complete adds the members, and the reason if the replaced database was unreadable.
func (r *RestoreReport) complete(restored store.Reader, unreadable error) error {
	if unreadable != nil {
		r.Unreadable = canon.Clip(strings.ReplaceAll(unreadable.Error(), "\n", "; "), 400)
	}
	members, err := auth.Members(restored)
	if err != nil {
		return fmt.Errorf("list the members: %w", err)
	}
	for _, m := range members {
		r.Members = append(r.Members, RestoredMember{Name: m.Name, Role: m.Role})
	}
	return nil
}

// Chat services cut a long message or fact short, so the alert leads with totals and members, and leaves long lists to the journal.
const (
	maxChangesInAlert = 25 // of each list; changes to members come before those to decoys
	membersInOneFact  = 5
)

func (r *RestoreReport) alert(sequence int64) alert.Message {
	facts := []alert.Fact{{Label: "Later changes", Value: fmt.Sprintf("%d carried over, %d left out", len(r.CarriedOver), len(r.LeftOut))}}
	membersLabel := "Members"
	if r.Unreadable != "" {
		facts = append(facts, alert.Fact{Label: "The replaced database could not be read", Value: r.Unreadable, Untrusted: true})
		membersLabel = "Members brought back"
	}
	for members := range slices.Chunk(r.Members, membersInOneFact) {
		var names []string
		for _, m := range members {
			names = append(names, m.String())
		}
		facts = append(facts, alert.Fact{Label: membersLabel, Value: strings.Join(names, ", ")})
	}
	for _, warning := range r.Warnings[:min(len(r.Warnings), maxChangesInAlert)] {
		facts = append(facts, alert.Fact{Label: "Warning", Value: warning, Untrusted: true}) // It quotes the replaced database.
	}
	facts = append(facts, changeFacts("Carried over", r.CarriedOver)...)
	facts = append(facts, changeFacts("Left out", r.LeftOut)...)
	return alert.Message{Topic: alert.Security, EventID: sequence, Title: "The installation was restored from a backup", Facts: facts}
}

func changeFacts(label string, changes []carryover.Change) []alert.Fact {
	var facts []alert.Fact
	for i, c := range changes {
		if i == maxChangesInAlert {
			return append(facts, alert.Fact{Label: label, Value: fmt.Sprintf("%d more, which the journal lists", len(changes)-i)})
		}
		// What was left out may be an intruder's own text.
		facts = append(facts, alert.Fact{Label: label, Value: c.String(), Untrusted: c.Reason != ""})
	}
	return facts
}

// The alert of a restore waits in this setting until a server starts. Only then are
// the channels known: those in the backup may have left the configuration long ago.
const restoreAlertSetting = "restore alert"

func holdRestoreAlert(tx *store.Tx, m alert.Message) {
	store.Set(tx, restoreAlertSetting, string(canon.JSON(m)))
}

// raiseRestoreAlert queues the alert of a restore, if one is waiting, on the channels that have just been registered.
func (i *Installation) raiseRestoreAlert(tx *store.Tx) {
	held, err := store.Setting(tx, restoreAlertSetting)
	if err != nil || held == "" {
		tx.Fail(err)
		return
	}
	var m alert.Message
	if err := json.Unmarshal([]byte(held), &m); err != nil {
		tx.Fail(fmt.Errorf("read the alert of the last restore: %w", err))
		return
	}
	m.Path = "/journal"
	i.Outbox.Raise(tx, m)
	store.Set(tx, restoreAlertSetting, "")
}
