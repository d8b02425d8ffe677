package carryover

import (
	"fmt"
	"time"
)

// A Change is a difference between the backup and the replaced database, as it is reported.
type Change struct {
	Subject     string `json:"subject"`
	Description string `json:"description"`
	By          string `json:"by,omitzero"`     // as the replaced database's journal has it
	At          int64  `json:"at,omitzero"`     // also from that journal
	Reason      string `json:"reason,omitzero"` // why it was left out
}

func (c Change) String() string {
	line := c.Description
	if c.By != "" {
		line += fmt.Sprintf(" (by %s, %s)", c.By, time.UnixMilli(c.At).UTC().Format(time.RFC3339))
	}
	if c.Reason != "" {
		line += ": " + c.Reason
	}
	return line
}
