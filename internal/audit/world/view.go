package world

// A View is all that the Actor may know of a state: never the pack's rules,
// other rooms or the journal.
type View struct {
	Profile         string       `json:"profile"`
	WorldID         string       `json:"worldId"`
	Epoch           string       `json:"epoch"`
	Revision        int          `json:"revision"`
	Generation      int          `json:"generation"`
	StepsRemaining  int          `json:"stepsRemaining"`
	Room            RoomView     `json:"room"`
	Choices         []ChoiceView `json:"choices"`
	Inventory       []string     `json:"inventory"`
	Visited         []string     `json:"visited"`
	Receipts        []Receipt    `json:"receipts"`
	Hypotheses      []Hypothesis `json:"hypotheses"`
	LastObservation *Observation `json:"lastObservation"`
}

// A RoomView is the current room, with only the clues whose flags are held.
type RoomView struct {
	ID          string   `json:"id"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Clues       []string `json:"clues"`
}

// A ChoiceView offers a choice without telling whether it is blocked.
type ChoiceView struct {
	ID    string `json:"id"`
	Label string `json:"label"`
}

// View returns the part of the state that the Actor may see.
func (s *State) View() View {
	room := s.room()
	v := View{
		Profile: Profile, WorldID: s.WorldID, Epoch: s.Epoch,
		Revision: s.Revision, Generation: s.Generation, StepsRemaining: s.Map.pack.MaxSteps - s.Revision,
		Room:      RoomView{ID: room.ID, Title: room.Title, Description: room.Description},
		Inventory: s.Inventory, Visited: s.Visited, Receipts: s.Receipts,
		Hypotheses: s.Map.pack.Hypotheses, LastObservation: s.LastObservation,
	}
	for _, clue := range room.Clues {
		if containsAll(s.Inventory, clue.Requires) {
			v.Room.Clues = append(v.Room.Clues, clue.Text)
		}
	}
	for _, ch := range room.Choices {
		v.Choices = append(v.Choices, ChoiceView{ID: ch.ID, Label: ch.Label})
	}
	return v
}
