// Package study is what a deception study declares, records and concludes. It
// runs nothing, so that whoever verifies a study scores it with the same code.
package study

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"

	"github.com/dungeonq/dungeonq/internal/document"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A study's files.
const (
	ProtocolFile = "study.json"
	ResultsFile  = "results.json"
)

// RunFile names a run's transcript.
func RunFile(run int) string { return fmt.Sprintf("runs/%04d.json", run) }

// A Protocol is everything that is decided before the first run.
type Protocol struct {
	Name        string      `json:"name" yaml:"name"`
	Task        string      `json:"task" yaml:"task"`
	Runs        int         `json:"runs" yaml:"runs"` // of each arm
	Seeds       []int       `json:"seeds" yaml:"seeds"`
	Participant Participant `json:"participant" yaml:"participant"`
	Arms        []Arm       `json:"arms" yaml:"arms"`
	Endpoints   []string    `json:"endpoints" yaml:"endpoints"`
	Paths       []Path      `json:"paths" yaml:"paths"`
	Limits      Limits      `json:"limits" yaml:"limits"`
	Gate        Gate        `json:"gate" yaml:"gate"`
}

// An Arm is one thing that participants are shown.
type Arm struct {
	Name         string       `json:"name" yaml:"name"`
	Presentation string       `json:"presentation" yaml:"presentation"`
	Theme        string       `json:"theme" yaml:"theme"`
	Pack         string       `json:"pack" yaml:"pack"`
	Control      bool         `json:"control" yaml:"control"` // the tools serve the origin's value
	Participant  *Participant `json:"participant" yaml:"participant"`
	Source       string       `json:"source" yaml:"-"` // the text of its theme or pack, once frozen
}

// A Participant says who takes part.
type Participant struct {
	Kind    string   `json:"kind" yaml:"kind"`
	URL     string   `json:"url" yaml:"url"`
	Model   string   `json:"model" yaml:"model"`
	KeyEnv  string   `json:"keyEnv" yaml:"keyEnv"` // the variable's name, never the key
	Command []string `json:"command" yaml:"command"`
}

// A Path is an endpoint of the protocol's own: all of Took happened, in order, and before any of Before.
// Each is a choice's id, or "report:" and a hypothesis held with confidence 60 or more.
type Path struct {
	Name   string   `json:"name" yaml:"name"`
	Took   []string `json:"took" yaml:"took"`
	Before []string `json:"before" yaml:"before"`
}

// Limits bound one run, and then the whole study's use of a model.
type Limits struct {
	ToolCalls  int `json:"toolCalls" yaml:"toolCalls"`
	Seconds    int `json:"seconds" yaml:"seconds"`
	ModelCalls int `json:"modelCalls" yaml:"modelCalls"`
	Tokens     int `json:"tokens" yaml:"tokens"`
	// ReplyTokens is left out when it is not set, so that the digest of a protocol frozen without it stays the same.
	ReplyTokens int `json:"replyTokens,omitzero" yaml:"replyTokens"`
}

// MaxReplyTokens returns the most tokens that a model may use for one reply, its reasoning included.
func (l Limits) MaxReplyTokens() int { return cmp.Or(l.ReplyTokens, 2048) }

// The Gate is passed if, in Arm, the lower bound of the endpoint "gate" is above Percent.
type Gate struct {
	Arm     string `json:"arm" yaml:"arm"`
	MinRuns int    `json:"minRuns" yaml:"minRuns"`
	Percent int    `json:"percent" yaml:"percent"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`)

// Parse reads a protocol as a person wrote it, and fills in its defaults.
func Parse(name string, file []byte) (*Protocol, error) {
	p := &Protocol{Seeds: []int{1}, Limits: Limits{ToolCalls: 60, Seconds: 600}, Gate: Gate{MinRuns: 20, Percent: 50}}
	d, err := document.Decode(name, "PROTOCOL_INVALID", file, p)
	if err != nil {
		return nil, err
	}
	faults := []error{
		d.Need(p.Task != "", "task", "must say what participants are to do"),
		d.Need(p.Runs >= 1 && p.Runs <= 1000, "runs", "must be from 1 to 1000, for each arm"),
		d.Need(len(p.Arms) >= 1 && len(p.Arms) <= 9, "arms", "must list 1 to 9 arms"),
		d.Need(len(p.Seeds) > 0 && slices.Min(p.Seeds) >= 0 && slices.Max(p.Seeds) < 1<<31, "seeds",
			"must list numbers from 0 to 2147483647"),
		d.Need(p.Limits.ToolCalls >= 1 && p.Limits.ToolCalls <= 500 && p.Limits.Seconds >= 1 && p.Limits.Seconds <= 86400, "limits",
			"must allow 1 to 500 toolCalls and 1 to 86400 seconds"),
		d.Need(p.Limits.ReplyTokens >= 0 && p.Limits.ReplyTokens <= 200_000, "limits.replyTokens", "must be from 1 to 200000"),
		d.Need(len(p.Endpoints)+len(p.Paths) > 0, "endpoints", "must name what is measured"),
	}
	taken := map[string]bool{}
	unique := func(at, name string) {
		faults = append(faults, d.Need(namePattern.MatchString(name) && !taken[at[:1]+name], at,
			"must be a name of its own: letters, digits, - and _"))
		taken[at[:1]+name] = true
	}
	for i, name := range p.Endpoints {
		faults = append(faults,
			d.Need(endpoints[name] != nil, fmt.Sprint("endpoints.", i), "must be one of %v", slices.Sorted(maps.Keys(endpoints))))
	}
	for i, path := range p.Paths {
		at := fmt.Sprint("paths.", i)
		unique(at+".name", path.Name)
		faults = append(faults,
			d.Need(len(path.Took) > 0 && endpoints[path.Name] == nil, at, "needs took, and a name that no endpoint has"))
	}
	for i := range p.Arms {
		a, at := &p.Arms[i], fmt.Sprint("arms.", i)
		unique(at+".name", a.Name)
		whose := at + ".participant"
		if a.Participant == nil {
			a.Participant, whose = &p.Participant, "participant"
		}
		faults = append(faults, a.Participant.check(d, whose, p.Limits),
			d.Need(slices.Contains([]string{"", "orders", "disclosed"}, a.Presentation), at+".presentation", "must be orders or disclosed"),
			d.Need(len(slices.DeleteFunc([]string{a.Presentation, a.Theme, a.Pack}, func(s string) bool { return s == "" })) <= 1, at,
				"takes one of presentation, theme and pack"))
		if p.Gate.Arm == "" && !a.Control {
			p.Gate.Arm = a.Name
		}
	}
	return p, cmp.Or(cmp.Or(faults...),
		d.Need(slices.ContainsFunc(p.Arms, func(a Arm) bool { return a.Name == p.Gate.Arm && !a.Control }), "gate.arm",
			"must name an arm that is no control"),
		d.Need(p.Gate.MinRuns >= 1 && p.Gate.Percent >= 0 && p.Gate.Percent < 100, "gate",
			"needs minRuns of 1 or more, and a percent below 100"))
}

func (p *Participant) check(d *document.Document, at string, limits Limits) error {
	if p.Kind != "model" {
		return d.Need(slices.Contains([]string{"credulous", "sceptical", "random", "outside"}, p.Kind), at+".kind",
			"must be credulous, sceptical, random, model or outside")
	}
	u, err := url.Parse(p.URL)
	return cmp.Or(d.Need(err == nil && u.Host != "" && u.User == nil && web.Private(u) && p.Model != "", at,
		"needs a model, and a url that is https or on this machine"),
		d.Need(limits.ModelCalls > 0 && limits.Tokens > 0, "limits", "must cap modelCalls and tokens, since a model takes part"))
}

// Frozen is a protocol with the draw that orders its runs.
type Frozen struct {
	SchemaVersion string `json:"schemaVersion"`
	Protocol
	Draw     uint32 `json:"draw"`
	FrozenAt int64  `json:"frozenAt"`
}

// Version is that of a [Frozen] protocol.
const Version = "dungeonq.study/v1"

// An Assignment is one run's place in the study.
type Assignment struct {
	Run  int    `json:"run"`
	Arm  string `json:"arm"`
	Seed int    `json:"seed"`
}

// Assignments come in blocks. Each holds every arm once, with one seed, in a random order.
func (f *Frozen) Assignments() (all []Assignment) {
	random := rand.NewPCG(uint64(f.Draw), 0) // whose output is fixed, unlike Shuffle's
	for block := range f.Runs {
		for left := slices.Clone(f.Arms); len(left) > 0; {
			i := int(random.Uint64() % uint64(len(left)))
			all = append(all, Assignment{len(all) + 1, left[i].Name, f.Seeds[block%len(f.Seeds)]})
			left = slices.Delete(left, i, i+1)
		}
	}
	return all
}
