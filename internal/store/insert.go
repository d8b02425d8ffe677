package store

import (
	"fmt"
	"math/bits"
	"strings"
)

// Insert adds rows that each have a value for every one of columns, in as few round trips as the database gains from.
func (tx *Tx) Insert(table string, columns []string, values []any) {
	width, names := len(columns), strings.Join(columns, ", ")
	for len(values) > 0 {
		// In powers of two, so that few statements are prepared.
		rows := min(tx.conn.insertRows, 1<<(bits.Len(uint(len(values)/width))-1))
		key := insertion{table, names, width, rows}
		if tx.conn.insertions[key] == "" {
			tx.conn.insertions[key] = key.statement()
		}
		tx.Exec(tx.conn.insertions[key], values[:rows*width]...)
		values = values[rows*width:]
	}
}

type insertion struct {
	table, columns string
	width, rows    int
}

func (in insertion) statement() string {
	rows := make([]string, in.rows)
	for row := range rows {
		marks := make([]string, in.width)
		for column := range marks {
			marks[column] = fmt.Sprint("$", row*in.width+column+1)
		}
		rows[row] = "(" + strings.Join(marks, ", ") + ")"
	}
	return "INSERT INTO " + in.table + " (" + in.columns + ") VALUES " + strings.Join(rows, ", ")
}
