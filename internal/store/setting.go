package store

// Setting returns something that one process noted for the others, or "".
func Setting(r Reader, name string) (string, error) {
	value, err := Value[string](r, `SELECT value FROM setting WHERE name = $1`, name)
	return value, Or(err, nil)
}

// Set notes it.
func Set(tx *Tx, name, value string) {
	tx.Exec(`INSERT INTO setting (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}
