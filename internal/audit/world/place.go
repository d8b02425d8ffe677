package world

import "strings"

// A Move is what a campaign's choice does, in whichever region.
type Move string

// The moves of a campaign.
const (
	Save       Move = "save"
	Relay      Move = "relay"
	Archive    Move = "archive"
	Back       Move = "back"
	VisitAnnex Move = "visit-annex"
	SaveCopy   Move = "save-copy"
	LeaveAnnex Move = "leave-annex"
)

// FirstArchive is the choice that completes a campaign's first region.
const FirstArchive = "mirror-b-archive"

// Annex is the stage of a region's side room.
const Annex = -1

// A Place is where a room lies in a campaign.
type Place struct {
	Region int // numbered from 1; the first region is called B
	Stage  int // 0 to 2, or Annex
}

func regionPrefix(region int) string { return "mirror-" + string(rune('a'+region)) + "-" }

// ParseChoiceID reads the id of a campaign's choice, such as mirror-b-save.
func ParseChoiceID(id string) (region int, move Move, ok bool) {
	rest, ok := strings.CutPrefix(id, "mirror-")
	if !ok || len(rest) < 2 || rest[0] < 'b' || rest[0] > 'a'+MaxDepth || rest[1] != '-' {
		return 0, "", false
	}
	region = int(rest[0] - 'a')
	move = Move(rest[2:])
	switch move {
	case Save, Relay, Archive, VisitAnnex, SaveCopy, LeaveAnnex:
		return region, move, true
	case "back-0", "back-1", "back-2":
		return region, Back, true
	default:
		return 0, "", false
	}
}

// Place locates a room of a campaign, and reports false for a room of any other pack.
// Room ids are shuffled, so the stage is worked out from the room's first choice.
func (m *Map) Place(roomID string) (Place, bool) {
	room := m.rooms[roomID]
	if room == nil || len(room.Choices) == 0 {
		return Place{}, false
	}
	region, move, ok := ParseChoiceID(room.Choices[0].ID)
	if !ok || !strings.HasPrefix(roomID, regionPrefix(region)) {
		return Place{}, false
	}
	if move == SaveCopy {
		return Place{region, Annex}, true
	}
	for i, stage := range stages {
		if stage.move == move {
			return Place{region, i}, true
		}
	}
	return Place{}, false
}
