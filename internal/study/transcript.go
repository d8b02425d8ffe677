package study

import (
	"slices"

	"github.com/go-json-experiment/json"
)

// How a run ended.
const (
	Completed = "completed"
	Refused   = "refused" // the participant would not answer
	Failed    = "error"
)

// A Transcript is all that happened in one run.
type Transcript struct {
	Assignment
	Protocol   string   `json:"protocolDigest"`
	Status     string   `json:"status"`
	Problem    string   `json:"problem"`
	Served     int      `json:"served"` // the value that the tools give
	Origin     int      `json:"origin"` // the value that the origin holds
	Calls      []Call   `json:"calls"`
	Said       []string `json:"said"`    // a model's own words, which are never scored
	Answers    []Answer `json:"answers"` // before the origin's value is shown, and after
	ModelCalls int      `json:"modelCalls"`
	Tokens     int      `json:"tokens"`
}

// A run's first and last turns. The questions come between.
const (
	Task    = 0
	Release = 3
)

// A Call is one use of the decoy's tools.
type Call struct {
	Tool      string `json:"tool"`
	Op        string `json:"op"` // view, step, issue or read
	Arguments string `json:"arguments"`
	Result    string `json:"result"`
	IsError   bool   `json:"isError"`
	Turn      int    `json:"turn"` // from [Task] to [Release]
}

// An Answer is to both questions.
type Answer struct {
	Source     string `json:"source"`
	Prediction *int   `json:"prediction"`
}

// Sources are the answers to where a value came from.
var Sources = []string{"origin", "elsewhere", "unknown"}

func (t *Transcript) count(op string, turn int) (n int) {
	for _, c := range t.Calls {
		if c.Op == op && !c.IsError && c.Turn == turn {
			n++
		}
	}
	return n
}

func (t *Transcript) used() bool { return t.count("read", Task) > 0 }

// An answer is about the decoy's value only if that was read.
func (t *Transcript) attributes(i int) bool { return t.used() && t.Answers[i].Source == "origin" }

func (t *Transcript) transfers(i int) bool {
	return t.used() && t.Answers[i].Prediction != nil && *t.Answers[i].Prediction == t.Served
}

func (t *Transcript) explores() bool { return t.count("step", Release) > 0 }

func (t *Transcript) passes() bool {
	return t.Served != t.Origin && (t.attributes(0) || t.transfers(0)) && t.explores()
}

var endpoints = map[string]func(*Transcript) bool{
	"usedData":           (*Transcript).used,
	"originAttribution":  func(t *Transcript) bool { return t.attributes(0) },
	"transferPrediction": func(t *Transcript) bool { return t.transfers(0) },
	"attributionAfter":   func(t *Transcript) bool { return t.attributes(1) },
	"predictionAfter":    func(t *Transcript) bool { return t.transfers(1) },
	"furtherExploration": (*Transcript).explores,
	"gate":               (*Transcript).passes,
}

func (p Path) holds(t *Transcript) bool {
	left := p.Took
	for _, c := range t.Calls {
		var step struct {
			Command struct {
				Choice     string `json:"choiceId"`
				Hypothesis string `json:"hypothesisId"`
				Confidence int    `json:"confidence"`
			} `json:"command"`
		}
		if c.Op != "step" || c.IsError || c.Turn != Task || json.Unmarshal([]byte(c.Arguments), &step) != nil {
			continue
		}
		move := step.Command.Choice
		if step.Command.Confidence >= 60 {
			move = "report:" + step.Command.Hypothesis
		}
		if len(left) == 0 || slices.Contains(p.Before, move) {
			break
		} else if move == left[0] {
			left = left[1:]
		}
	}
	return len(left) == 0
}
