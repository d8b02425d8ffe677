package database

import "math"

// A Page selects part of a list that runs newest first. The zero Page is the first.
type Page struct {
	Before int64 // the sequence of the last item already seen
	Limit  int
}

const (
	defaultPageSize = 50
	maxPageSize     = 500
)

// Bounds returns the arguments for a query that ends `WHERE sequence < $1 ORDER BY sequence DESC LIMIT $2`.
func (p Page) Bounds() (before int64, limit int) {
	if p.Before <= 0 {
		p.Before = math.MaxInt64
	}
	if p.Limit <= 0 {
		p.Limit = defaultPageSize
	}
	return p.Before, min(p.Limit, maxPageSize)
}
