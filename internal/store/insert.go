package store

import (
	"fmt"
	"math/bits"
	"strings"
)

// Insert adds rows of width values each, in as few round trips as the database gains from.
func (tx *Tx) Insert(table string, width int, values []any) {
	for len(values) > 0 { // in powers of two, so that few statements are prepared
		n := width * min(tx.conn.insertRows, 1<<(bits.Len(uint(len(values)/width))-1))
		key := insertion{table, n}
		if tx.conn.insertions[key] == "" {
			var marks strings.Builder
			for i := range n {
				fmt.Fprintf(&marks, "%s$%d", map[bool]string{true: "), (", false: ", "}[i%width == 0], i+1)
			}
			tx.conn.insertions[key] = "INSERT INTO " + table + " VALUES " + marks.String()[3:] + ")"
		}
		tx.Exec(tx.conn.insertions[key], values[:n]...)
		values = values[n:]
	}
}

type insertion struct {
	table  string
	values int
}
