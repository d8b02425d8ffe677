package theme

import (
	"bytes"
	"embed"

	"go.yaml.in/yaml/v3"
)

// A Theme is the vocabulary of a workspace: all that differs between an order
// service and, say, a billing one.
type Theme struct {
	Name         string `yaml:"name"`
	Server       string `yaml:"server"`
	Instructions string `yaml:"instructions"`
	Tools        struct {
		View, Step, Issue, Read ToolText
	} `yaml:"tools"`
	Key     Field `yaml:"key"`   // names the thing being worked on
	Value   Field `yaml:"value"` // the figure that every record repeats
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
}

// ToolText names and describes a tool.
type ToolText struct{ Name, Description string }

// A Field is one property of the thing being worked on.
type Field struct {
	Field string `yaml:"field"`
}

//go:embed themes/*.yaml
var builtIn embed.FS

func mustLoad(name string) *Theme {
	var t Theme
	text, err := builtIn.ReadFile("themes/" + name + ".yaml")
	if err == nil {
		dec := yaml.NewDecoder(bytes.NewReader(text))
		dec.KnownFields(true)
		err = dec.Decode(&t)
	}
	if err != nil {
		panic(err)
	}
	return &t
}
