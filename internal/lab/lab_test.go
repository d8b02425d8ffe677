package lab

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/detect/decoy"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/install"
	"github.com/dungeonq/dungeonq/internal/respond/target"
	"github.com/dungeonq/dungeonq/internal/server"
)

// newOptions has a new directory and free ports. Its Observer exits at once.
func newOptions(t *testing.T) Common {
	t.Parallel()
	return Common{Dir: install.Dir(filepath.Join(t.TempDir(), "lab")), Program: "true", Now: time.Now}
}

func TestADefenseLabKeepsItsSettingsAndItsToken(t *testing.T) {
	common := newOptions(t)
	first, err := StartDefense(t.Context(), DefenseOptions{Common: common, Seed: new(7)})
	if err != nil {
		t.Fatal(err)
	}
	first.Close()
	if _, err := StartDefense(t.Context(), DefenseOptions{Common: common, Seed: new(8)}); !errors.Is(err, install.ErrMismatch) {
		t.Errorf("another seed gave %v", err)
	}
	second, err := StartDefense(t.Context(), DefenseOptions{Common: common})
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if second.Campaign.Seed != 7 || second.Ready().MCP.Token != first.Token.Reveal() {
		t.Errorf("it resumed with %+v, or with another token", second.Campaign)
	}
}

func TestAStartThatEndedBeforeTheSetUpIsFinishedByTheNext(t *testing.T) {
	common := newOptions(t)
	plan := common.plan(defenseMode, DefaultCampaign)
	plan.Targets = func(context.Context, *server.Server) ([]target.Target, error) { return nil, nil }
	interrupted, err := server.Open(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	interrupted.Close()

	lab, err := StartDefense(t.Context(), DefenseOptions{Common: common})
	if err != nil {
		t.Fatal(err)
	}
	defer lab.Close()
	if _, err := decoy.Get(lab.DB.Read(t.Context()), DecoyName); err != nil {
		t.Errorf("the decoy was not planted: %v", err)
	}
}

func TestAnAssistantLabOpensItsIncidentOnce(t *testing.T) {
	common := newOptions(t)
	for start := range 2 {
		s, _, err := StartAssistant(t.Context(), common, nil)
		if err != nil {
			t.Fatal(err)
		}
		open, err := incident.CountOpen(s.DB.Read(t.Context()))
		s.Close()
		if open != 1 {
			t.Errorf("start %d has %d open incidents (%v), want 1", start+1, open, err)
		}
	}
}
