package desk

import "github.com/dungeonq/dungeonq/internal/observer"

// warnings are what is wrong with the installation itself. Every page shows them.
func (d *Desk) warnings(c *call) (all []string, err error) {
	observers, err := observer.Statuses(c.read, d.DB.Now())
	for _, o := range observers {
		if o.Problem != "" {
			all = append(all, o.Name+" rejects the record. "+o.Problem)
		}
	}
	return all, err
}
