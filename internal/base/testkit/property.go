package testkit

import (
	"flag"
	"os"
	"strconv"
)

// SeedProperties makes a package's property tests try the same cases, and so many of them, on every run.
// Call it in TestMain. Rapid's own flags and the variables RAPID_SEED and RAPID_CHECKS still choose others.
func SeedProperties(checks int) {
	// Setting a flag fails only if the package does not use rapid, and then there is nothing to seed.
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
	}
	if os.Getenv("RAPID_CHECKS") == "" {
		_ = flag.Set("rapid.checks", strconv.Itoa(checks))
	}
}
