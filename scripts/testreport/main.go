// Testreport summarises the output of go test -json. It shows failures in
// full, names each skipped test with its reason, and ends with the counts.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

func main() {
	allowedSkip := flag.String("allowed-skip", "", "fail on a skipped test unless its reason contains this `text`")
	flag.Parse()
	if !run(os.Stdin, os.Stdout, *allowedSkip) {
		os.Exit(1)
	}
}

// An event is one line of go test -json. Test is empty for a package's own events.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

type skip struct{ name, reason string }

type report struct {
	out            io.Writer
	running        map[string]map[string][]string // output so far, by package and test
	explained      map[string]bool                // packages in which a test failed
	passed, failed int
	skips          []skip
}

// run reads events to their end and reports whether the run is good.
func run(in io.Reader, out io.Writer, allowedSkip string) bool {
	r := report{out: out, running: map[string]map[string][]string{}, explained: map[string]bool{}}
	lines := bufio.NewScanner(in)
	const maxLine = 16 << 20
	lines.Buffer(nil, maxLine)
	var err error
	for err == nil && lines.Scan() {
		var e event
		if err = json.Unmarshal(lines.Bytes(), &e); err == nil {
			r.add(e)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		err = fmt.Errorf("a line is over the limit of %d bytes; make the test print less", maxLine)
	}
	if err = errors.Join(err, lines.Err()); err != nil {
		fmt.Fprintln(out, "FAIL cannot read go test's output:", err)
	}
	for _, pkg := range slices.Sorted(maps.Keys(r.running)) {
		r.endPackage(event{Action: "fail", Package: pkg})
	}
	return r.summarise(allowedSkip) && err == nil
}

func (r *report) add(e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "start":
		r.running[e.Package] = map[string][]string{}
	case "output":
		r.running[e.Package][e.Test] = append(r.running[e.Package][e.Test], e.Output)
	case "pass", "fail", "skip":
		if e.Test == "" {
			r.endPackage(e)
		} else {
			r.endTest(e)
		}
	}
}

func (r *report) endTest(e event) {
	output := strings.Join(r.running[e.Package][e.Test], "")
	delete(r.running[e.Package], e.Test)
	switch e.Action {
	case "pass":
		r.passed++
	case "skip":
		r.skips = append(r.skips, skip{e.Package + " " + e.Test, reason(output)})
	case "fail":
		r.failed++
		r.explained[e.Package] = true
		fmt.Fprint(r.out, output)
	}
}

// endPackage counts one failure for a package that failed though none of its
// tests did: a broken build, a timeout or a crash.
func (r *report) endPackage(e event) {
	switch e.Action {
	case "pass":
		fmt.Fprintf(r.out, "ok   %s %.1fs\n", e.Package, e.Elapsed)
	case "fail":
		unfinished := r.running[e.Package]
		for _, test := range slices.Backward(slices.Sorted(maps.Keys(unfinished))) {
			fmt.Fprint(r.out, strings.Join(unfinished[test], ""))
		}
		if !r.explained[e.Package] {
			r.failed++
		}
	}
	delete(r.running, e.Package)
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

func (r *report) summarise(allowedSkip string) bool {
	good := r.failed == 0
	for _, s := range r.skips {
		verdict := "SKIP"
		if !strings.Contains(s.reason, allowedSkip) {
			verdict, good = "FAIL (may not be skipped)", false
		}
		fmt.Fprintf(r.out, "%s %s: %s\n", verdict, s.name, s.reason)
	}
	if r.passed+r.failed+len(r.skips) == 0 {
		fmt.Fprintln(r.out, "FAIL no test ran")
		good = false
	}
	fmt.Fprintf(r.out, "%d passed, %d failed, %d skipped\n", r.passed, r.failed, len(r.skips))
	return good
}
