package world

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The version and the size limit of a bundle.
const (
	BundleVersion  = "dungeonq.world-evidence/v1"
	MaxBundleBytes = 2_000_000
)

// Claim is all that a verified bundle shows. A bundle is unsigned: another
// legal history, rehashed throughout, verifies too.
const Claim = "LOCAL_CAUSAL_REPLAY_NOT_DECEPTION_EFFICACY"

// A Bundle is a world's whole history, which can be verified without any other file.
type Bundle struct {
	SchemaVersion string           `json:"schemaVersion"`
	Profile       string           `json:"profile"`
	Pack          jsontext.Value   `json:"pack"`
	WorldID       string           `json:"worldId"`
	Epoch         string           `json:"epoch"`
	Events        []jsontext.Value `json:"events"`
	FinalDigest   string           `json:"finalDigest"`
}

// NewBundle makes a bundle of the encoded events that lead from revision 0 to final.
func NewBundle(final *State, events []jsontext.Value) Bundle {
	return Bundle{
		SchemaVersion: BundleVersion, Profile: Profile, Pack: final.Map.bytes,
		WorldID: final.WorldID, Epoch: final.Epoch, Events: events, FinalDigest: final.Digest(),
	}
}

// Verified is the history that a bundle proved.
type Verified struct {
	States      []*State // by revision, so one more than Events
	Events      []Event
	FinalDigest string
	Summary     Summary
}

// Last returns the state in which the world ends.
func (v *Verified) Last() *State { return v.States[len(v.Events)] }

// Verify replays a bundle file from its pack and identity.
func Verify(bundle []byte) (*Verified, error) {
	tooLarge := refuse("WORLD_EVIDENCE_TOO_LARGE", "The bundle is over %d bytes; check that this is the right file.", MaxBundleBytes)
	if len(bundle) > MaxBundleBytes {
		return nil, tooLarge
	}
	raw, err := canonicalFile("bundle", bundle)
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxBundleBytes {
		return nil, tooLarge
	}
	// The fields stay raw here, because a wrong type in each has a refusal code of its own.
	var b struct {
		SchemaVersion jsontext.Value `json:"schemaVersion"`
		Profile       jsontext.Value `json:"profile"`
		Pack          jsontext.Value `json:"pack"`
		WorldID       jsontext.Value `json:"worldId"`
		Epoch         jsontext.Value `json:"epoch"`
		Events        jsontext.Value `json:"events"`
		FinalDigest   jsontext.Value `json:"finalDigest"`
	}
	if err := decode("bundle", raw, &b); err != nil {
		return nil, err
	}
	if stringOf(b.SchemaVersion) != BundleVersion || stringOf(b.Profile) != Profile {
		return nil, refuse("WORLD_EVIDENCE_VERSION", "schemaVersion must be %s and profile %s.", BundleVersion, Profile)
	}
	m, err := ParsePack(b.Pack)
	if err != nil {
		return nil, errorAt("In the bundle's pack", err)
	}
	start, err := New(m, stringOf(b.WorldID), stringOf(b.Epoch))
	if err != nil {
		return nil, err
	}
	var events []jsontext.Value
	if b.Events.Kind() != '[' || json.Unmarshal(b.Events, &events) != nil || len(events) > m.pack.MaxSteps {
		return nil, refuse("WORLD_EVIDENCE_LENGTH", "events must be a list of at most %d, the pack's maxSteps.", m.pack.MaxSteps)
	}
	return replayAll(start, events, stringOf(b.FinalDigest))
}

func replayAll(start *State, events []jsontext.Value, finalDigest string) (*Verified, error) {
	v := &Verified{States: []*State{start}, FinalDigest: finalDigest}
	r := NewReplay(start)
	for _, event := range events {
		e, err := r.Next(event)
		if err != nil {
			return nil, err
		}
		v.States = append(v.States, r.State())
		v.Events = append(v.Events, e)
	}
	if r.State().Digest() != finalDigest {
		return nil, refuse("WORLD_FINAL_STATE_MISMATCH",
			"finalDigest is not that of the replayed state, so events may be missing. Get a fresh copy.")
	}
	v.Summary = r.Summary()
	return v, nil
}
