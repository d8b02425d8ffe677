package world

import (
	"fmt"
	"slices"
)

const maxRooms = 24

// validate indexes the pack and applies every rule that decoding does not.
func (m *Map) validate() error {
	var c checker
	for _, pass := range []func(*checker){m.checkFields, m.checkLinks, m.checkReachable} {
		pass(&c)
		if c.err != nil {
			return c.err
		}
	}
	return nil
}

// checkFields checks each field on its own, and builds the indexes that the later passes use.
func (m *Map) checkFields(c *checker) {
	p := &m.pack
	m.rooms = map[string]*Room{}
	m.choices = map[string]*Choice{}
	m.flags = map[string]bool{}
	c.text("/title", p.Title, 100)
	c.number("/seed", p.Seed, 0, MaxSeed)
	c.number("/maxSteps", p.MaxSteps, 4, MaxSteps)
	c.id("/startRoom", p.StartRoom)
	c.ids("/initialFlags", p.InitialFlags, maxFlags)
	m.addFlags(p.InitialFlags)

	c.count("/hypotheses", len(p.Hypotheses), 1, 12)
	var ids []string
	for i, h := range p.Hypotheses {
		c.text(fmt.Sprintf("/hypotheses/%d/label", i), h.Label, 160)
		ids = append(ids, h.ID)
	}
	c.ids("the ids of /hypotheses", ids, len(ids))

	c.count("/rooms", len(p.Rooms), 1, maxRooms)
	for i := range p.Rooms {
		m.checkRoom(c, fmt.Sprintf("/rooms/%d", i), &p.Rooms[i])
	}
	c.count("The choices of all rooms", len(m.choices), 0, 96)
	c.count("The flags of initialFlags and all grants", len(m.flags), 0, maxFlags)
}

func (m *Map) checkRoom(c *checker, at string, r *Room) {
	c.id(at+"/id", r.ID)
	c.requireWithCode(m.rooms[r.ID] == nil, "WORLD_DUPLICATE_ROOM", "%s/id repeats %s; give each room its own id.", at, r.ID)
	m.rooms[r.ID] = r
	c.text(at+"/title", r.Title, 100)
	c.text(at+"/description", r.Description, maxProse)
	c.count(at+"/clues", len(r.Clues), 0, 16)
	for i, clue := range r.Clues {
		c.text(fmt.Sprintf("%s/clues/%d/text", at, i), clue.Text, maxProse)
		c.ids(fmt.Sprintf("%s/clues/%d/requires", at, i), clue.Requires, maxFlags)
	}
	c.count(at+"/choices", len(r.Choices), 0, 12)
	for i := range r.Choices {
		m.checkChoice(c, fmt.Sprintf("%s/choices/%d", at, i), &r.Choices[i])
	}
}

func (m *Map) checkChoice(c *checker, at string, ch *Choice) {
	c.id(at+"/id", ch.ID)
	c.requireWithCode(m.choices[ch.ID] == nil, "WORLD_DUPLICATE_CHOICE",
		"%s/id repeats %s; give each choice in the pack its own id.", at, ch.ID)
	m.choices[ch.ID] = ch
	c.text(at+"/label", ch.Label, 160)
	c.ids(at+"/requires", ch.Requires, maxFlags)
	c.ids(at+"/grants", ch.Grants, maxFlags)
	c.ids(at+"/consumes", ch.Consumes, maxFlags)
	c.id(at+"/to", ch.To)
	c.require(isChoiceOutcome(ch.Outcome), "%s/outcome must be SUCCESS, PARTIAL or DEAD_END.", at)
	c.text(at+"/message", ch.Message, maxProse)
	if c.err != nil {
		return
	}
	c.requireWithCode(containsAll(ch.Requires, ch.Consumes), "WORLD_CONSUME_UNBOUND",
		"%s/consumes has a flag that the choice does not require; add it to requires.", at)
	c.requireWithCode(ch.Outcome != DeadEnd || len(ch.Grants) == 0 && !ch.Reward, "WORLD_DEAD_END_REWARD",
		"%s is a DEAD_END; empty its grants and set reward to false.", at)
	m.addFlags(ch.Grants)
}

func isChoiceOutcome(s string) bool { return s == Success || s == Partial || s == DeadEnd }

func (m *Map) addFlags(flags []string) {
	for _, flag := range flags {
		m.flags[flag] = true
	}
}

// checkLinks requires every room and flag that the pack names to exist.
func (m *Map) checkLinks(c *checker) {
	requireFlags := func(kind, id string, flags []string) {
		for _, flag := range flags {
			c.requireWithCode(m.flags[flag], "WORLD_FLAG_MISSING",
				"%s %s requires %s, which nothing gives; add it to initialFlags or to a choice's grants.", kind, id, flag)
		}
	}
	c.requireWithCode(m.rooms[m.pack.StartRoom] != nil, "WORLD_START_MISSING", "/startRoom is %s; name one of the rooms.", m.pack.StartRoom)
	for _, r := range m.pack.Rooms {
		for _, clue := range r.Clues {
			requireFlags("A clue of room", r.ID, clue.Requires)
		}
		for _, ch := range r.Choices {
			requireFlags("Choice", ch.ID, ch.Requires)
			c.requireWithCode(m.rooms[ch.To] != nil, "WORLD_ROOM_MISSING", "Choice %s leads to %s; name one of the rooms.", ch.ID, ch.To)
		}
	}
}

// checkReachable requires a path from the start to every room. It ignores the flags that choices require.
func (m *Map) checkReachable(c *checker) {
	reached := []string{m.pack.StartRoom}
	for i := 0; i < len(reached); i++ {
		for _, ch := range m.rooms[reached[i]].Choices {
			reached = appendIfAbsent(reached, ch.To)
		}
	}
	for _, r := range m.pack.Rooms {
		c.requireWithCode(slices.Contains(reached, r.ID), "WORLD_UNREACHABLE_ROOM",
			"No path leads from the start to room %s; add a choice that does, or remove the room.", r.ID)
	}
}
