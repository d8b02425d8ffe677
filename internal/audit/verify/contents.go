package verify

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// These limits keep a report small enough to open, however large its evidence is.
const (
	maxEmbeddedBytes = 24 << 20
	maxEvents        = 20_000
	maxTimeline      = 200
	maxListed        = 50 // of contacts, requests, worlds and calls
)

// Contents are the parts of some evidence that a report shows, collected while it is verified.
// The methods do nothing on a nil receiver, so a plain verification spends no memory on them.
type Contents struct {
	Contacts []*format.Contact
	Requests []ListedRequest
	Worlds   []ListedWorld
	Timeline []record.Event
	Calls    []record.Call
	Section  *Section
	Abridged bool // A list reached its limit.
	Signed   bool // The evidence is signed, so a key can vouch for it.

	// Files are embedded in the report, whose script checks them again.
	Files []File
	// Events are checked by the script in place of a journal that is too large to embed.
	Events []record.Event

	embeddedBytes int64
}

// A ListedRequest is a request as a report shows it.
type ListedRequest struct {
	record.Request
	ForeignManifest jsontext.Value // set if the manifest is in another implementation's format
}

// A ListedWorld is the last state of a decoy's world.
type ListedWorld struct {
	Decoy string
	State *world.State
}

// A Section is a part of the report that a [Kind] lays out for itself.
type Section struct {
	Template string // for html/template; it may use the functions and parts of package page
	Data     any
}

// A File is a file of the evidence, as a report embeds it.
type File struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	SHA256 string `json:"sha256"`
}

// hasRoomFor reports whether a file of this size should be embedded.
func (c *Contents) hasRoomFor(size int64) bool {
	return c != nil && c.embeddedBytes+size <= maxEmbeddedBytes
}

// Embed adds a file. Evidence that embeds no file has no report.
func (c *Contents) Embed(name string, content []byte) {
	if c == nil {
		return
	}
	c.embeddedBytes += int64(len(content))
	c.Files = append(c.Files, File{Name: name, Text: string(content), SHA256: canon.Sum(content)})
}

// EmbedJournal adds the file that holds the events given to [Contents.AddEvent], which then need no copy of their own.
func (c *Contents) EmbedJournal(name string, content []byte) {
	if c == nil {
		return
	}
	c.Embed(name, content)
	c.Events = nil
}

// SetSection adds a section to the top of the report.
func (c *Contents) SetSection(section Section) {
	if c != nil {
		c.Section = &section
	}
}

// AddEvent adds a journal event.
func (c *Contents) AddEvent(event record.Event) {
	if c == nil {
		return
	}
	c.Events = appendUpTo(c, maxEvents, c.Events, event)
	c.Timeline = appendUpTo(c, maxTimeline, c.Timeline, event)
}

// AddWorld adds the last state of a world. The decoy's name may be empty.
func (c *Contents) AddWorld(decoy string, state *world.State) {
	if c != nil {
		c.Worlds = appendUpTo(c, maxListed, c.Worlds, ListedWorld{Decoy: decoy, State: state})
	}
}

// AddContacts adds the contacts that began incidents.
func (c *Contents) AddContacts(contacts []*format.Contact) {
	if c == nil {
		return
	}
	for _, contact := range contacts {
		c.Contacts = appendUpTo(c, maxListed, c.Contacts, contact)
	}
}

// AddRequest adds a request.
func (c *Contents) AddRequest(request ListedRequest) {
	if c != nil {
		c.Requests = appendUpTo(c, maxListed, c.Requests, request)
	}
}

// AddHistory adds all the contacts and requests of a finished history.
func (c *Contents) AddHistory(history *format.History) {
	c.AddContacts(history.Contacts)
	for _, request := range history.Requests {
		c.AddRequest(ListedRequest{Request: request.Request})
	}
}

// addCall adds the call with this body. Once the list is full, calls are no longer decoded.
func (c *Contents) addCall(body []byte) {
	if c == nil {
		return
	}
	if len(c.Calls) == maxListed {
		c.Abridged = true
		return
	}
	var call record.Call
	if json.Unmarshal(body, &call) == nil {
		c.Calls = append(c.Calls, call)
	}
}

func (c *Contents) markSigned() {
	if c != nil {
		c.Signed = true
	}
}

// appendUpTo appends to one of c's lists, or marks c as abridged if the list is full.
func appendUpTo[T any](c *Contents, limit int, list []T, item T) []T {
	if len(list) >= limit {
		c.Abridged = true
		return list
	}
	return append(list, item)
}
