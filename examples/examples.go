// Package examples holds the example files that the binary also uses as defaults.
package examples

import _ "embed"

// Scenario is the assistant lab's pack, unless it is given another.
//
//go:embed scenarios/deny.json
var Scenario []byte
