package testkit

import (
	"flag"
	"testing"
)

// LimitMinimizing keeps a fuzz target with large seeds from stalling. Call it before f.Fuzz.
//
// Whenever an input reaches new code, Go tries to shrink it before it goes on, and one of its passes removes
// every possible range of bytes in turn. For a document of 2 KB that is two million tries, so each worker
// spends the whole default allowance of 60 seconds on its first find, and the count of inputs stands still.
// This lowers the allowance to 20 tries. An explicit -fuzzminimizetime is left alone, so give one to shrink a failure.
func LimitMinimizing(f *testing.F) {
	f.Helper()
	const name = "test.fuzzminimizetime"
	given := false
	flag.Visit(func(set *flag.Flag) {
		if set.Name == name {
			given = true
		}
	})
	if !given {
		check(f, "limit the fuzzer's minimizing", flag.Set(name, "20x"))
	}
}
