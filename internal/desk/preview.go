package desk

import (
	"context"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/target"
)

// A preview is what a target last said that its effect would disturb. Pages
// refresh every second, and a slow target must not hold up an approval.
type preview struct {
	mu      sync.Mutex
	lines   []string
	askedAt time.Time
}

func (d *Desk) preview(name string) []string {
	t, ok := d.Control.Targets[name].(target.Real)
	if !ok {
		return nil
	}
	cached, _ := d.previews.LoadOrStore(name, &preview{})
	p, answered := cached.(*preview), make(chan struct{})
	p.mu.Lock()
	if time.Since(p.askedAt) < 5*time.Second {
		close(answered)
	} else {
		if time.Since(p.askedAt) > time.Minute {
			p.lines = []string{"Asking the target…"}
		}
		p.askedAt = time.Now()
		go func() {
			defer close(answered)
			ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
			defer cancel()
			lines := t.Preview(ctx)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.lines = lines
		}()
	}
	p.mu.Unlock()
	select {
	case <-answered:
	case <-time.After(80 * time.Millisecond):
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lines
}

// Preview is for a request that can still be approved or applied.
func (f frame) Preview(r record.Request) []string {
	if r.State != record.AwaitingHuman && r.State != record.Approved {
		return nil
	}
	return f.desk.preview(r.Target)
}

// Real reports whether a target needs a second factor, and its claims can be resumed.
func (f frame) Real(name string) bool {
	_, ok := f.desk.Control.Targets[name].(target.Real)
	return ok
}
