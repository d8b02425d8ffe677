// Package examples holds the example files that the binary also uses as defaults.
package examples

import _ "embed"

// Scenario is the scenario pack that the assistant lab uses by default.
//
//go:embed scenarios/deny.json
var Scenario []byte
