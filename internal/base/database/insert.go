package database

import (
	"fmt"
	"math/bits"
	"strings"
)

// Insert adds many rows to a table. values holds the rows one after another, each with one
// value for every column. Rows are sent several to a statement where that saves round trips.
func (tx *Tx) Insert(table string, columns []string, values []any) {
	shape := insertShape{table: table, columns: strings.Join(columns, ", "), width: len(columns)}
	for len(values) > 0 {
		// Each number of rows needs its own prepared statement, so only powers of two are used.
		rowsLeft := len(values) / shape.width
		shape.rows = min(tx.conn.maxInsertRows, 1<<(bits.Len(uint(rowsLeft))-1))
		statement, ok := tx.conn.insertStatements[shape]
		if !ok {
			statement = shape.statement()
			tx.conn.insertStatements[shape] = statement
		}
		sent := shape.rows * shape.width
		tx.Exec(statement, values[:sent]...)
		values = values[sent:]
	}
}

// An insertShape is all that the text of an INSERT statement depends on.
type insertShape struct {
	table, columns string
	width, rows    int
}

func (in insertShape) statement() string {
	rows := make([]string, in.rows)
	for row := range rows {
		placeholders := make([]string, in.width)
		for column := range placeholders {
			placeholders[column] = fmt.Sprint("$", row*in.width+column+1)
		}
		rows[row] = "(" + strings.Join(placeholders, ", ") + ")"
	}
	return "INSERT INTO " + in.table + " (" + in.columns + ") VALUES " + strings.Join(rows, ", ")
}
