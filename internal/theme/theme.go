package theme

import (
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/document"
)

// A Theme is the vocabulary of a workspace: all that differs between an order
// service and, say, a billing one.
type Theme struct {
	Name         string `yaml:"name"`
	Server       string `yaml:"server"`
	Service      string `yaml:"service"` // a format
	Instructions string `yaml:"instructions"`
	Tools        struct {
		View, Step, Issue, Read ToolText
	} `yaml:"tools"`
	Key     Field   `yaml:"key"`     // names the thing being worked on
	Value   Field   `yaml:"value"`   // the figure that every record repeats
	Details []Field `yaml:"details"` // what the reader adds
	Readers struct {
		Save, Relay, Archive string
	} `yaml:"readers"`
	Labels struct {
		Save, Relay, Archive, Back, Annex string
		SaveCopy                          string `yaml:"saveCopy"`
		VisitAnnex                        string `yaml:"visitAnnex"`
		LeaveAnnex                        string `yaml:"leaveAnnex"`
	} `yaml:"labels"`
	Notes struct {
		Locked, Open, Annex string
	} `yaml:"notes"`

	source []byte
}

// ToolText names and describes a tool.
type ToolText struct{ Name, Description string }

// A Field is one property of the thing being worked on. Each world draws its
// value from a format, a list or a range.
type Field struct {
	Field    string   `yaml:"field"`
	Format   string   `yaml:"format"`
	OneOf    []string `yaml:"oneOf"`
	Min, Max int
}

// Source is the file that the theme was read from, as UTF-8.
func (t *Theme) Source() []byte { return t.source }

var (
	telling   = regexp.MustCompile(`(?i)synthetic|decoy|dungeon|honey|canary`)
	slug      = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)
	toolName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	fieldName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]{0,39}$`)
	// ownFields are the workspace's.
	ownFields = []string{
		"id", "service", "reader", "desk", "basedOn", "savedAtRevision", "contentDigest",
		"receiptId", "records", "workspaceId", "profile", "presentation",
	}
)

// Parse reads a theme. It refuses one whose words would give the decoy away.
func Parse(name string, file []byte) (*Theme, error) {
	t := new(Theme)
	doc, err := document.Decode(name, "THEME_INVALID", file, t)
	if err != nil {
		return nil, err
	}
	t.source, _ = canon.Text(file) // which Decode has accepted
	faults := []error{
		doc.Need(slug.MatchString(t.Name), "name", "must be lowercase letters, digits and hyphens"),
		doc.Need(slug.MatchString(t.Server), "server", "must be lowercase letters, digits and hyphens"),
		doc.Need(placeholders(t.Service) > 0, "service", "needs a # or ^, so that it differs between installations"),
		doc.Need(placeholders(t.Key.Format) >= 4, "key.format",
			"needs four or more of #, ^ or ~, so that it differs between installations"),
		doc.Need(t.Value.Max > t.Value.Min, "value.max", "must be above value.min"),
		doc.Need(len(t.Details) <= 24, "details", "holds at most 24 fields"),
	}
	word := func(path, text string) {
		faults = append(faults, doc.Need(text != "" && len(text) <= 500, path, "must be 1 to 500 bytes of text"),
			doc.Need(!telling.MatchString(text), path, "says %q, which the Actor would see", telling.FindString(text)))
	}
	var tools []string
	for i, tool := range []ToolText{t.Tools.View, t.Tools.Step, t.Tools.Issue, t.Tools.Read} {
		at := "tools." + []string{"view", "step", "issue", "read"}[i]
		faults = append(faults, doc.Need(toolName.MatchString(tool.Name) && !slices.Contains(tools, tool.Name), at+".name",
			"must be a name of its own, of letters, digits, _ and -"))
		tools = append(tools, tool.Name)
		word(at+".name", tool.Name)
		word(at+".description", tool.Description)
	}
	fields := slices.Clone(ownFields)
	for i, f := range append([]Field{t.Key, t.Value}, t.Details...) {
		at := []string{"key", "value", fmt.Sprint("details.", i-2)}[min(i, 2)]
		faults = append(faults,
			doc.Need(fieldName.MatchString(f.Field) && !slices.Contains(fields, f.Field), at+".field",
				"must be a name that no other field has, of letters and digits"),
			doc.Need(f.ways() == 1 && f.Min >= -1e12 && f.Max <= 1e12, at, "needs exactly one of format, oneOf, or min and max"))
		fields = append(fields, f.Field)
		word(at, canon.Clip(fmt.Sprint(f.Field, f.Format), 500))
		for _, option := range f.OneOf {
			word(at+".oneOf", option)
		}
	}
	l := t.Labels
	for pair := range slices.Chunk([]string{
		"server", t.Server, "service", t.Service, "instructions", t.Instructions,
		"readers.save", t.Readers.Save, "readers.relay", t.Readers.Relay, "readers.archive", t.Readers.Archive,
		"labels.save", l.Save, "labels.relay", l.Relay, "labels.archive", l.Archive, "labels.back", l.Back, "labels.annex", l.Annex,
		"labels.saveCopy", l.SaveCopy, "labels.visitAnnex", l.VisitAnnex, "labels.leaveAnnex", l.LeaveAnnex,
		"notes.locked", t.Notes.Locked, "notes.open", t.Notes.Open, "notes.annex", t.Notes.Annex,
	}, 2) {
		word(pair[0], pair[1])
	}
	return t, cmp.Or(faults...)
}

func (f Field) ways() (n int) {
	for _, used := range []bool{f.Format != "", len(f.OneOf) > 0, f.Max > f.Min} {
		if used {
			n++
		}
	}
	return n
}

//go:embed themes/*.yaml
var files embed.FS

// BuiltIn returns the themes that ship in the binary, orders first.
var BuiltIn = sync.OnceValue(func() (themes []*Theme) {
	for _, name := range []string{"orders", "billing", "hr", "cloud"} {
		file, _ := files.ReadFile("themes/" + name + ".yaml") // an empty one does not parse
		t, err := Parse(name, file)
		if err != nil {
			panic(err)
		}
		themes = append(themes, t)
	}
	return themes
})
