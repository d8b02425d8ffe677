package desk

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/observer"
)

// warnings are what is wrong with the installation itself. Every page shows them.
func (d *Desk) warnings(c *call) (all []string, err error) {
	observers, err := observer.Statuses(c.read, d.DB.Now())
	for _, o := range observers {
		if o.Problem != "" {
			all = append(all, o.Name+" rejects the record. "+o.Problem)
		}
	}
	channels, errChannels := alert.Channels(c.read)
	if len(channels) == 0 {
		all = append(all, "No alert channel is configured, so nobody is told of a contact. Add one under alerts in dungeonq.yaml.")
	}
	for _, channel := range channels {
		if channel.Problem != "" {
			all = append(all, "The alert channel "+channel.Name+" is failing: "+channel.Problem)
		}
	}
	revived, errRevived := govern.Revived(c.read)
	for _, name := range revived {
		all = append(all, "A replaced secret of "+name+" is live again. Rotate it again.")
	}
	orphaned, errOrphaned := govern.Orphaned(c.read)
	for _, name := range orphaned {
		all = append(all, "A decoy guards "+name+", which is no longer configured. Put it back, or load new guards from an inventory.")
	}
	atRisk, errAtRisk := govern.Warnings(c.read)
	return append(all, atRisk...), cmp.Or(err, errChannels, errRevived, errOrphaned, errAtRisk)
}
