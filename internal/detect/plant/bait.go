package plant

import (
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
	"github.com/dungeonq/dungeonq/internal/edge"
)

// Bait is a decoy with what to leave where it will be found. Nothing in Files names the decoy, or says what it is.
type Bait struct {
	decoy.Decoy
	Status string          `json:"status"` // planted, unchanged, updated or revoked
	URL    string          `json:"url"`
	Token  string          `json:"token"`
	Files  []edge.BaitFile `json:"bait,omitempty"`
}

// reveal fills in the bait of a decoy whose kind is on offer, and returns it as that kind takes it.
func (p *Planter) reveal(b *Bait, o offer, withFiles bool) edge.Bait {
	kind, _ := p.kinds.Get(b.Kind)
	credential := p.credential(kind, b.Name)
	bait := edge.Bait{Credential: credential, URL: kind.URL(o.urls[b.Kind], credential), Service: o.services[b.Theme]}
	b.URL, b.Token = bait.URL, credential.Secret.Reveal()
	if withFiles && kind.Files != nil {
		b.Files = kind.Files(bait)
	}
	return bait
}
