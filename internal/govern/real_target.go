package govern

import "github.com/dungeonq/dungeonq/internal/store"

// RealTargets names the configured targets that are real credentials. Approving
// a request for one of them takes a second factor.
func RealTargets(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT name FROM target WHERE config_digest <> '' AND NOT (`+isMadeUp+`) ORDER BY name`)
}
