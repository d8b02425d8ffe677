package incident

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Undetermined is the verdict until a person gives one: contact does not prove a breach.
const Undetermined = "UNDETERMINED"

// Verdicts are the usual ones. A team may use words of its own.
var Verdicts = []string{Undetermined, "INTRUSION", "STRAY_AGENT", "FALSE_ALARM", "TEST"}

// Refusals of triage.
var (
	ErrClosed     = record.Refuse(record.Conflict, "INCIDENT_CLOSED", "This incident is closed. The decoy's next use opens a new one.")
	errAssessment = record.Refuse(record.Invalid, "ASSESSMENT_INVALID",
		"A verdict is one word in capitals, such as %s, and a note is at most 4,000 bytes.", strings.Join(Verdicts, ", "))
)

var verdictPattern = regexp.MustCompile(`^[A-Z][A-Z_]{0,39}$`)

// An Assessment is what a person makes of an incident. An empty field keeps what was there.
type Assessment struct {
	Verdict string `json:"verdict"`
	Note    string `json:"note"`
}

// Acknowledge records that a person has seen an open incident.
func Acknowledge(tx *store.Tx, by, id string, a Assessment) error {
	return assess(tx, "INCIDENT_ACKNOWLEDGED", by, id, a)
}

// Close ends an incident. Its decoy's next use opens another.
func Close(tx *store.Tx, by, id string, a Assessment) error {
	if err := assess(tx, "INCIDENT_CLOSED", by, id, a); err != nil {
		return err
	}
	tx.Swap(`UPDATE incident SET closed_by = $1, closed_at = $2 WHERE id = $3 AND closed_at = 0`, by, tx.Millis(), id)
	tx.Exec(`UPDATE decoy SET incident = '' WHERE id = (SELECT decoy FROM incident WHERE id = $1) AND incident = $1`, id)
	return nil
}

func assess(tx *store.Tx, kind, by, id string, a Assessment) error {
	i, err := Get(tx, id)
	if err != nil {
		return err
	}
	if i.State == Closed {
		return ErrClosed
	}
	a = Assessment{Verdict: cmp.Or(a.Verdict, i.Verdict), Note: cmp.Or(a.Note, i.Note)}
	if !verdictPattern.MatchString(a.Verdict) || canon.Clip(a.Note, 4000) != a.Note {
		return errAssessment
	}
	tx.Swap(`UPDATE incident SET acknowledged_by = $1, verdict = $2, note = $3 WHERE id = $4`,
		cmp.Or(i.AcknowledgedBy, by), a.Verdict, a.Note, id)
	journal.Append(tx, journal.Fact{Kind: kind, Subject: id, Incident: id, Details: struct {
		Assessment
		journal.By
	}{a, journal.By{By: by}}})
	return nil
}
