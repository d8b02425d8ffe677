package config

import (
	"cmp"
	"fmt"
)

// A Target is something protected.
type Target struct {
	Name      string `yaml:"name"`
	Kind      string `yaml:"kind"`
	Approvals int    `yaml:"approvals"`
}

// CheckTargets fills in the targets' defaults.
func (c *Config) CheckTargets() error {
	seen := map[string]bool{}
	for i := range c.Targets {
		t, at := &c.Targets[i], fmt.Sprint("targets.", i)
		t.Approvals = cmp.Or(t.Approvals, 1)
		if err := cmp.Or(c.unique(seen, at+".name", t.Name), c.doc.Need(t.Kind == "synthetic", at+".kind", "must be synthetic"),
			c.doc.Need(t.Approvals == 1 || t.Approvals == 2, at+".approvals", "must be 1 or 2")); err != nil {
			return err
		}
	}
	return nil
}
