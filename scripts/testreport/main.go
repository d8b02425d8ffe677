// Command testreport summarises the output of go test -json. It shows failures in full, names each
// skipped test with its reason, and ends with the slowest tests and the counts.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	maxLineBytes = 16 << 20
	slowestShown = 5
	// databaseAttribute is the attribute that testkit.SuiteDatabase gives a test.
	databaseAttribute = "database"
)

func main() {
	log.SetFlags(0)
	allowedSkip := flag.String("allowed-skip", "", "fail on a skipped test unless its reason contains this `text`")
	listFile := flag.String("database-tests", "", "write the tests that can use either database to this `file`")
	flag.Parse()

	r := newReport(os.Stdout)
	passed := r.run(os.Stdin, *allowedSkip)
	if *listFile != "" {
		if err := os.WriteFile(*listFile, []byte(r.databaseTestList()), 0o600); err != nil {
			log.Fatal("write the list of database tests: ", err)
		}
	}
	if !passed {
		os.Exit(1)
	}
}

// An event is one line of go test -json.
type event struct {
	Action  string
	Package string
	Test    string // empty in an event about the whole package
	Output  string
	Key     string // the name of an attribute
	Elapsed float64
}

type skippedTest struct{ name, reason string }

// A report collects what the events say about a run.
type report struct {
	out io.Writer

	output        map[string]map[string][]string // what unfinished tests have printed, by package and then by test
	hasFailedTest map[string]bool                // by package
	databaseTests map[string]bool                // by "package test"

	passed, failed int
	skipped        []skippedTest
	finished       []event // the end of each top-level test that passed
}

func newReport(out io.Writer) *report {
	return &report{out: out, output: map[string]map[string][]string{}, hasFailedTest: map[string]bool{}, databaseTests: map[string]bool{}}
}

// run reads all the events, prints the summary, and reports whether the run passed.
func (r *report) run(in io.Reader, allowedSkip string) bool {
	err := r.read(in)
	if err != nil {
		fmt.Fprintln(r.out, "FAIL cannot read go test's output:", err)
	}
	// A package that started and never ended has failed.
	for _, pkg := range slices.Sorted(maps.Keys(r.output)) {
		r.endPackage(event{Action: "fail", Package: pkg})
	}
	r.printSlowest()
	return r.summarise(allowedSkip) && err == nil
}

func (r *report) read(in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var e event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			return err
		}
		r.add(e)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is over the limit of %d bytes; make the test print less", maxLineBytes)
	}
	return lines.Err()
}

func (r *report) add(e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "start":
		r.output[e.Package] = map[string][]string{}
	case "attr":
		if e.Key == databaseAttribute {
			topLevel, _, _ := strings.Cut(e.Test, "/")
			r.databaseTests[e.Package+" "+topLevel] = true
		}
	case "output":
		if !strings.HasPrefix(e.Output, "=== ATTR") {
			r.output[e.Package][e.Test] = append(r.output[e.Package][e.Test], e.Output)
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			r.endPackage(e)
		} else {
			r.endTest(e)
		}
	}
}

func (r *report) endTest(e event) {
	output := strings.Join(r.output[e.Package][e.Test], "")
	delete(r.output[e.Package], e.Test)
	switch e.Action {
	case "pass":
		r.passed++
		if !strings.Contains(e.Test, "/") {
			r.finished = append(r.finished, e)
		}
	case "skip":
		r.skipped = append(r.skipped, skippedTest{name: e.Package + " " + e.Test, reason: reason(output)})
	case "fail":
		r.failed++
		r.hasFailedTest[e.Package] = true
		fmt.Fprint(r.out, output)
	}
}

// endPackage prints a package's result. A package can fail although none of its tests did, through
// a broken build, a timeout or a crash. That counts as one failure.
func (r *report) endPackage(e event) {
	switch e.Action {
	case "pass":
		fmt.Fprintf(r.out, "ok   %s %.1fs\n", e.Package, e.Elapsed)
	case "fail":
		unfinished := r.output[e.Package]
		// The package's own output has the empty name, so going backward prints it last.
		for _, test := range slices.Backward(slices.Sorted(maps.Keys(unfinished))) {
			fmt.Fprint(r.out, strings.Join(unfinished[test], ""))
		}
		if !r.hasFailedTest[e.Package] {
			r.failed++
		}
	}
	delete(r.output, e.Package)
}

// databaseTestList returns a sorted line "package test" for each top-level test that can use either database.
func (r *report) databaseTestList() string {
	var list strings.Builder
	for _, line := range slices.Sorted(maps.Keys(r.databaseTests)) {
		fmt.Fprintln(&list, line)
	}
	return list.String()
}

// printSlowest shows where to look when the run has become slow. A test's time leaves out its parallel subtests.
func (r *report) printSlowest() {
	slices.SortStableFunc(r.finished, func(a, b event) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	for _, e := range r.finished[:min(slowestShown, len(r.finished))] {
		if e.Elapsed >= 1 {
			fmt.Fprintf(r.out, "slow %s %s %.1fs\n", e.Package, e.Test, e.Elapsed)
		}
	}
}

// reason returns what a skipped test logged, on one line.
func reason(output string) string {
	var words []string
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "=== ") && !strings.HasPrefix(line, "--- SKIP") {
			words = append(words, strings.Fields(line)...)
		}
	}
	return cmp.Or(strings.Join(words, " "), "no reason given")
}

// summarise prints the skipped tests and the counts, and reports whether the run passed.
func (r *report) summarise(allowedSkip string) bool {
	passed := r.failed == 0
	for _, test := range r.skipped {
		if strings.Contains(test.reason, allowedSkip) {
			fmt.Fprintf(r.out, "SKIP %s: %s\n", test.name, test.reason)
			continue
		}
		fmt.Fprintf(r.out, "FAIL (may not be skipped) %s: %s\n", test.name, test.reason)
		passed = false
	}
	if r.passed+r.failed+len(r.skipped) == 0 {
		fmt.Fprintln(r.out, "FAIL no test ran")
		passed = false
	}
	fmt.Fprintf(r.out, "%d passed, %d failed, %d skipped\n", r.passed, r.failed, len(r.skipped))
	return passed
}
