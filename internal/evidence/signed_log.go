package evidence

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/world"
)

const maxLine = 1 << 20

// A logReader checks an export's log as it streams by. It keeps the requests
// and a running hash for each world, and nothing of the calls.
type logReader struct {
	*archive
	fold   record.Fold
	chain  record.Chain
	story  *story
	worlds map[string]hash.Hash // of each one's events, in order
	drops  journal.Drops
	tally  Tally
}

func (l *logReader) read(r io.Reader, c record.Checkpoint) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLine+len("\n"))
	var ln line
	l.drops = journal.Drops{}
	n := 1
	for ; lines.Scan(); n++ {
		ln = line{Body: ln.Body[:0]}
		err := malformed("it", json.Unmarshal(lines.Bytes(), &ln))
		if err == nil {
			err = l.add(&ln)
		}
		if err != nil {
			return in(fmt.Sprint("line ", n), err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errInvalid.Saying("line %d is over the limit of %d bytes. Get a fresh export.", n, maxLine)
	}
	return cmp.Or(malformed("a line", lines.Err()),
		need(l.fold.Matches(c), errChain, "its entries are not those that the checkpoint signed."),
		need(l.drops.Signed(), errChain, "it drops calls that the journal does not."),
		need(l.IncidentID == "" || l.story.byIncident[l.IncidentID] != nil, errLink, "it lacks the incident's contact."))
}

func (l *logReader) add(ln *line) error {
	if ln.Omitted != 0 {
		return need(l.IncidentID != "" && l.fold.Add(ln.Hash, ln.Omitted), errChain, "nothing can be left out here.")
	}
	if ln.Position != l.fold.Size || l.IncidentID != "" && ln.Scope != l.IncidentID {
		return errChain.Saying("entry %d is out of place, or of another incident.", ln.Position)
	}
	stream := journal.Stream(ln.Stream)
	leaf := journal.Leaf(stream, ln.Scope, ln.Body)
	l.fold.Add(leaf, 1)
	journal.Account(l.drops, stream, ln.Scope, ln.Body, leaf)
	l.tally.count(stream)
	switch stream {
	case journal.Dropped:
		return nil
	case journal.Calls:
		if ln.Salt+ln.Arguments != "" && (!l.WithArguments || !record.HoldsArguments(string(ln.Body), ln.Salt+ln.Arguments)) {
			return errDigest.Saying("arguments do not match argumentsDigest.")
		}
		l.kept.call(ln.Body)
		return nil
	case journal.Worlds:
		var step stepOf
		err := json.Unmarshal(ln.Body, &step)
		if l.worlds[step.WorldID] == nil {
			l.worlds[step.WorldID] = sha256.New()
		}
		l.worlds[step.WorldID].Write(ln.Body)
		return malformed("body", err)
	case journal.Events:
		return l.event(ln.Body)
	}
	return errInvalid.Saying("stream is none that this version knows.")
}

func (l *logReader) event(body []byte) error {
	e := record.Event{Digest: canon.Sum(body)}
	if err := json.Unmarshal(body, &e.Body); err != nil {
		return malformed("body", err)
	}
	if l.IncidentID == "" {
		if err := l.chain.Add(e); err != nil {
			return errChain.Saying("%v.", err)
		}
	}
	l.kept.event(e)
	return cmp.Or(need(e.Body.Tenant == l.InstallationID, errLink, "the event is another installation's."), l.story.add(e.Body))
}

func (l *logReader) checkRequests() error {
	for _, p := range l.story.requests {
		if p.stage != completed {
			continue
		}
		if p.Receipt == nil {
			return errUnproven.Saying("%s: %s is complete without a receipt.", logFile, p.ID)
		}
		if err := cmp.Or(sound(*p.Receipt, l.key), covers(*p.Receipt, p.Manifest), need(
			canon.Digest(p.Receipt) == p.receiptDigest && maps.Equal(p.Checks, p.Receipt.Body.Checks) &&
				canon.Digest(p.Approvals) == canon.Digest(p.Receipt.Body.Approvers),
			errLink, "the receipt does not hold the journal's approvals and readbacks."),
		); err != nil {
			return in(logFile+": "+p.ID, err)
		}
	}
	text, err := l.whole(requestsFile)
	return cmp.Or(err, need(bytes.Equal(text, canon.Indented(l.story.shown())), errLink,
		"%s is not what the journal says of its requests.", requestsFile))
}

func (l *logReader) checkWorlds() error {
	digests := map[string]string{} // of the contact that each world gives
	for _, c := range l.story.contacts {
		if c.WorldID == "" {
			continue
		}
		if digests[c.WorldID] == "" {
			s, err := l.replay(c.WorldID)
			if err != nil {
				return err
			}
			digests[c.WorldID] = s.ContactDigest()
			l.kept.world(c.Decoy, s)
		}
		if c.EventDigest != digests[c.WorldID] {
			return errLink.Saying("%s is not the world that %s made contact with.", worldFile(c.WorldID), c.Incident)
		}
	}
	for id := range l.worlds { // stepped only by a muted source
		if _, err := l.replay(id); err != nil {
			return err
		}
	}
	return nil
}

// replay returns where a world's file ends, having checked that its events are the log's.
func (l *logReader) replay(id string) (*world.State, error) {
	name := worldFile(id)
	text, err := l.whole(name)
	if err != nil {
		return nil, err
	}
	var x struct {
		excerpt
		Epoch string `json:"epoch"`
	}
	if err := json.Unmarshal(text, &x); err != nil {
		return nil, malformed(name, err)
	}
	m, err := world.ParsePack(x.Pack)
	if err != nil {
		return nil, in(name, err)
	}
	start, err := world.New(m, id, x.Epoch)
	if x.SchemaVersion == excerptVersion && l.IncidentID != "" {
		start, err = world.Restore(m, x.From)
	}
	if err != nil {
		return nil, in(name, err)
	}
	replay, sum := world.NewReplay(start), sha256.New()
	for _, event := range x.Events {
		if _, err := replay.Next(event); err != nil {
			return nil, in(name, err)
		}
		sum.Write(event)
	}
	logged := cmp.Or(l.worlds[id], sha256.New())
	delete(l.worlds, id)
	return replay.State(), need(bytes.Equal(sum.Sum(nil), logged.Sum(nil)) && replay.State().Digest() == x.FinalDigest, errLink,
		"%s does not hold exactly the log's steps of that world.", name)
}
