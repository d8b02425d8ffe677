package world

import (
	"strconv"
	"strings"
)

// The limits and defaults of a campaign. Its depth is its number of regions.
const (
	DefaultSeed  = 42
	DefaultDepth = 4
	MinDepth     = 2
	MaxDepth     = 6
)

const stepsPerRegion = 16

// stages are a region's rooms in the order of play. Texts are short because
// the whole pack is hashed at every step.
var stages = [3]struct {
	move                         Move
	flag, title, label, complete string
}{
	{Save, "record", "intake", "Save the entry", "Entry saved."},
	{Relay, "relayed", "transfer", "Pass the entry on", "Entry passed on."},
	{Archive, "archived", "filing", "File the entry", "Entry filed."},
}

// Campaign generates the defense lab's pack: a chain of regions, each with three stages and
// perhaps a side room, the annex. The same arguments always give the same pack.
// If hypotheses is nil, they are local-records and scope-unclear.
func Campaign(seed, depth int, hypotheses []Hypothesis) (*Map, error) {
	if seed < 0 || seed > MaxSeed {
		return nil, refuse("DEFENSE_SEED_INVALID", "seed must be a whole number from 0 to %d.", MaxSeed)
	}
	if depth < MinDepth || depth > MaxDepth {
		return nil, refuse("DEFENSE_DEPTH_INVALID", "depth must be a whole number from %d to %d.", MinDepth, MaxDepth)
	}
	if hypotheses == nil {
		hypotheses = []Hypothesis{
			{"local-records", "These records count only in this world."},
			{"scope-unclear", "I cannot tell where these records count."},
		}
	}
	random := mulberry32(seed)
	regions := make(regionChain, depth)
	for i := range regions {
		regions[i] = region{
			prefix:     regionPrefix(i + 1),
			name:       "Mirror " + string(rune('B'+i)),
			slots:      random.shuffle([3]string{"0", "1", "2"}),
			words:      random.shuffle([3]string{"north", "east", "west"}),
			annexStage: random.below(4) - 1,
		}
	}
	p := Pack{
		SchemaVersion: PackVersion, Title: "Synthetic records chain", Seed: seed, MaxSteps: stepsPerRegion * depth,
		StartRoom: regions.room(0), Hypotheses: hypotheses,
	}
	for i, r := range regions {
		for stage := range stages {
			p.Rooms = append(p.Rooms, regions.stage(i*len(stages)+stage))
		}
		if r.annexStage >= 0 {
			p.Rooms = append(p.Rooms, r.annex())
		}
	}
	return Compile(p)
}

// A region holds the random choices that shape one region of a campaign.
type region struct {
	prefix, name string
	slots, words [3]string // by stage: the suffix of the room's id, and a word of its title
	annexStage   int       // the stage that has the annex, or -1
}

func (r region) room(stage int) string { return r.prefix + "room-" + r.slots[stage] }

func (r region) rewardingChoice(move Move, label, message, flag, to string, requires []string) Choice {
	return Choice{
		ID: r.prefix + string(move), Label: label, Requires: requires, Grants: []string{flag},
		To: to, Outcome: Success, Message: message, Reward: true,
	}
}

func (r region) movingChoice(move Move, label, to string) Choice {
	return Choice{ID: r.prefix + string(move), Label: label, To: to, Outcome: Partial, Message: "You moved."}
}

func (r region) annex() Room {
	id := r.prefix + "annex"
	flag := r.prefix + "copy"
	return Room{
		ID: id, Title: r.name + " annex", Description: "A synthetic side room.",
		Clues: []Clue{{Text: "A copy is optional."}, {"Copy kept.", []string{flag}}},
		Choices: []Choice{
			r.rewardingChoice(SaveCopy, "Keep a copy", "Copy kept.", flag, id, nil),
			r.movingChoice(LeaveAnnex, "Leave the annex", r.room(r.annexStage)),
		},
	}
}

// A regionChain is all the regions of a campaign. Its methods number their stages from 0, in the order of play.
type regionChain []region

func (c regionChain) room(n int) string { return c[n/len(stages)].room(n % len(stages)) }
func (c regionChain) flag(n int) string { return c[n/len(stages)].prefix + stages[n%len(stages)].flag }

func (c regionChain) stage(n int) Room {
	r := c[n/len(stages)]
	i := n % len(stages)
	stage := stages[i]
	onward := c.room(min(n+1, len(c)*len(stages)-1)) // The last stage leads to itself.
	var input []string
	if n > 0 {
		input = []string{c.flag(n - 1)}
	}
	room := Room{
		ID: c.room(n), Title: strings.Join([]string{r.name, r.words[i], stage.title}, " "), Description: "A synthetic desk.",
		Clues:   []Clue{{Text: "Saved work lasts."}, {"Input is ready.", input}, {stage.complete, []string{c.flag(n)}}},
		Choices: []Choice{r.rewardingChoice(stage.move, stage.label, stage.complete, c.flag(n), onward, input)},
	}
	if n > 0 {
		room.Choices = append(room.Choices, r.movingChoice(Back+Move("-"+strconv.Itoa(i)), "Go back", c.room(n-1)))
	}
	if r.annexStage == i {
		room.Choices = append(room.Choices, r.movingChoice(VisitAnnex, "Enter the annex", r.prefix+"annex"))
	}
	return room
}

// mulberry32 is the random number generator that the format prescribes, so that every implementation
// derives the same rooms from a seed. It is not secure, and nothing secret depends on it.
type mulberry32 uint32

func (m *mulberry32) below(n int) int {
	*m += 0x6d2b79f5
	t := uint32(*m)
	t = (t ^ t>>15) * (t | 1)
	t ^= t + (t^t>>7)*(t|61)
	return int(int64(t^t>>14) % int64(n))
}

func (m *mulberry32) shuffle(items [3]string) [3]string {
	for i := len(items) - 1; i > 0; i-- {
		j := m.below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return items
}
