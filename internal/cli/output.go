package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

var errUsage = refusal.New(refusal.Invalid, "USAGE", "The command line was not understood.")

// An exitStatus is the error of a command that has already printed why it failed.
type exitStatus int

// The exit statuses besides 0.
const (
	exitFailed     = 1 // a check or an operation failed
	exitRefused    = 2 // bad usage, or refused input
	exitAssertions = 3 // a scenario's assertions failed
)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// emit prints v as one line of JSON if that was asked for, and otherwise calls forPeople.
func (a *app) emit(v any, forPeople func()) {
	if a.json {
		fmt.Fprintf(a.out, "%s\n", canon.JSON(v))
	} else {
		forPeople()
	}
}

// say prints a line for people. A string in args may come from an intruder, so its control characters are escaped.
func (a *app) say(format string, args ...any) {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = text.Printable(s)
		}
	}
	fmt.Fprintf(a.out, format+"\n", args...)
}

// text prints several lines, each escaped as by say.
func (a *app) text(lines string) {
	for line := range strings.Lines(lines) {
		a.say("%s", strings.TrimSuffix(line, "\n"))
	}
}

// finish prints err, if there is one, and returns the exit status.
func (a *app) finish(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	refused := asRefusal(err)
	a.emit(refused, func() {
		fmt.Fprintf(a.errs, "dungeonq: %s (%s)\n", text.Printable(refused.Message), text.Printable(refused.Code))
		for _, issue := range refused.Issues {
			fmt.Fprintf(a.errs, "  %s\n", text.Printable(issue.Path+": "+issue.Message+" ("+issue.Code+")"))
		}
	})
	switch refused.Class {
	case refusal.Failed, refusal.Busy, refusal.Unauthenticated:
		return exitFailed
	default:
		return exitRefused
	}
}

// asRefusal returns the refusal in err. Unlike a client of the server, the person at the terminal is shown other errors too.
func asRefusal(err error) *refusal.Error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused
	}
	return refusal.New(refusal.Failed, "FAILED", "%s", oneLine(err))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// asksForJSON looks for --json in a command line that could not be parsed.
func asksForJSON(args []string) bool {
	return slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}

// table prints items in columns, or as one JSON object a line.
func table[T any](a *app, items []T, heading string, cells func(T) []string) {
	w := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	for n, item := range items {
		a.emit(item, func() {
			if n == 0 {
				fmt.Fprintln(w, heading)
			}
			row := cells(item)
			for i := range row {
				row[i] = text.Printable(cmp.Or(row[i], "-"))
			}
			fmt.Fprintln(w, strings.Join(row, "\t"))
		})
	}
}

func verdict(passed bool) string {
	if passed {
		return "ok"
	}
	return "FAIL"
}
