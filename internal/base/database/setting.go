package database

// Setting returns a named value that one process has stored for the others, or "" if there is none.
func Setting(r Reader, name string) (string, error) {
	value, err := Value[string](r, `SELECT value FROM setting WHERE name = $1`, name)
	return value, IfNoRow(err, nil)
}

// SetSetting stores the value that [Setting] returns.
func SetSetting(tx *Tx, name, value string) {
	tx.Exec(`INSERT INTO setting (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}
