// Package testkit holds the helpers that tests in several packages share: the built program, databases,
// a PostgreSQL server, a browser and a software passkey. The program itself never imports it.
//
// The helpers also decide when a test runs, so that no list of tests has to be kept up to date. Under
// go test -short, a test skips as soon as it asks for another program ([Need]) or for ours ([Binary]).
// A test that asks for a database ([DB], [SuiteDatabase]) is run a second time, on PostgreSQL.
package testkit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// startDir is the working directory as it was before any test could change it.
var startDir, _ = os.Getwd()

// Root returns the repository's root directory.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if !missing(filepath.Join(dir, "go.mod")) {
			return dir
		}
	}
	t.Fatalf("there is no go.mod in %q or above it", startDir)
	return ""
}

// Reference returns the path of one of the reference files, which are kept outside the repository.
// It skips the test if their whole directory is absent. One missing file is no reason to skip.
func Reference(t testing.TB, elem ...string) string {
	t.Helper()
	dir := filepath.Join(Root(t), "..", "shared", "reference")
	if missing(dir) {
		t.Skip("../shared is absent")
	}
	return filepath.Join(dir, filepath.Join(elem...))
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// check fails the test if the operation returned an error.
func check(t testing.TB, operation string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", operation, err)
	}
}
