package document_test

import (
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/document"
)

type settings struct {
	Port   int           `yaml:"port"`
	Every  time.Duration `yaml:"every"`
	Alerts []struct {
		Name string `yaml:"name"`
		URL  string `yaml:"url"`
	} `yaml:"alerts"`
}

func decode(file string) (*document.Document, error) {
	return document.Decode("a.yaml", "BAD", []byte(file), new(settings))
}

func TestMistakesAreGivenWithTheirLineAndWithoutTheirValue(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"port: 1\nprot: hunter2", "line 2: prot is not a known key here; check its spelling and indentation."},
		{"port: hunter2", "line 1: this must be a whole number."},
		{"every: hunter2", "line 1: this must be a length of time, such as 90s, 15m or 24h."},
		{"\nalerts: hunter2", "line 2: this must be a list, such as [a, b]."},
		{"port: 1\n---\nport: 2", "line 2: a second document starts here; remove its ---."},
		{"port: 1\nevery: a: hunter2", "line 2: mapping values are not allowed in this context; " +
			"indent with spaces, and quote any value that holds a colon or #."},
		{"port: \xe9", "the file is not UTF-8 or UTF-16; save it as UTF-8."},
		{strings.Repeat("#", 4<<20+1), "it is over 4194304 bytes."},
	} {
		if _, err := decode(c.file); err == nil || err.Error() != "BAD: a.yaml: "+c.want {
			t.Errorf("%.40q gave %v, want %s", c.file, err, c.want)
		}
	}
}

func TestEmptyDocumentsAreAccepted(t *testing.T) {
	for _, file := range []string{"", "# nothing yet\n", "port: 1\n---\n"} {
		d, err := decode(file)
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		if got := d.Fault("every", "is needed").Error(); got != "BAD: a.yaml: line 1: every is needed." {
			t.Errorf("%q: %s", file, got)
		}
	}
}

func TestAFaultHasTheLineOfItsValueOrOfTheNearestParent(t *testing.T) {
	d, err := decode("port: 1\nalerts:\n  - name: url\n    url: a\n  - name: b\n")
	if err != nil {
		t.Fatal(err)
	}
	for path, line := range map[string]string{"alerts": "2", "alerts.0.url": "4", "alerts.1.url": "5", "alerts.7.url": "2"} {
		if got, want := d.Fault(path, "is wrong").Error(), "BAD: a.yaml: line "+line+": "+path+" is wrong."; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
