package store

import (
	"math"
)

// A Page selects part of a list that runs newest first. The zero Page is the first.
type Page struct {
	Before int64 // the sequence of the last item already seen
	Limit  int
}

// Bounds returns the sequence to stay below, and how many items to take.
func (p Page) Bounds() (before int64, limit int) {
	if p.Before <= 0 {
		p.Before = math.MaxInt64
	}
	if p.Limit <= 0 {
		p.Limit = 50
	}
	return p.Before, min(p.Limit, 500)
}
