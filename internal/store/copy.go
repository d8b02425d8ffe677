package store

import (
	"cmp"
	"regexp"
)

var tableName = regexp.MustCompile(`CREATE TABLE (\w+)`)

// Copy replaces all that an installation keeps with what from holds. A synthetic
// origin's state stays as it is, as a real service's would.
func Copy(to *Tx, from Reader) error {
	files, err := translated(Schema, sqlite)
	if err != nil {
		return err
	}
	for _, file := range files {
		for _, match := range tableName.FindAllStringSubmatch(string(file.Data), -1) {
			if match[1] == "origin" {
				continue
			}
			if err := copyTable(to, from, match[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyTable(to *Tx, from Reader, table string) error {
	to.Exec("DELETE FROM " + table)
	rows, err := from.rows("SELECT * FROM "+table, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	row := make([]any, len(columns))
	fields := make([]any, len(columns))
	waiting := []any{}
	for i := range row {
		fields[i] = &row[i]
	}
	for err == nil && to.err == nil && rows.Next() {
		err = rows.Scan(fields...)
		waiting = append(waiting, row...)
		if len(waiting) == 64*len(row) {
			to.Insert(table, len(row), waiting)
			waiting = waiting[:0]
		}
	}
	to.Insert(table, len(row), waiting)
	return cmp.Or(err, rows.Err())
}
