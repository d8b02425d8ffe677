package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

var errUsage = record.Refuse(record.Invalid, "USAGE", "The command line was not understood.")

// An exitStatus ends a command that has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// emit prints v as one line of JSON if that was asked for, and otherwise calls forPeople.
func (a *app) emit(v any, forPeople func()) {
	if a.json {
		fmt.Fprintf(a.out, "%s\n", canon.JSON(v))
	} else {
		forPeople()
	}
}

// say prints a line for people. Strings among args may be anyone's, so they reach the terminal as plain text.
func (a *app) say(format string, args ...any) {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = canon.Printable(s)
		}
	}
	fmt.Fprintf(a.out, format+"\n", args...)
}

// text prints several lines that may hold anyone's text.
func (a *app) text(lines string) {
	for line := range strings.Lines(lines) {
		a.say("%s", strings.TrimSuffix(line, "\n"))
	}
}

// finish reports err in one line and returns the exit status.
func (a *app) finish(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	refusal := asRefusal(err)
	a.emit(refusal, func() {
		fmt.Fprintf(a.errs, "dungeonq: %s (%s)\n", canon.Printable(refusal.Message), canon.Printable(refusal.Code))
		for _, issue := range refusal.Issues {
			fmt.Fprintf(a.errs, "  %s\n", canon.Printable(issue.Path+": "+issue.Message+" ("+issue.Code+")"))
		}
	})
	if refusal.Class == record.Failed || refusal.Class == record.Busy || refusal.Class == record.Unauthenticated {
		return 1
	}
	return 2
}

func asRefusal(err error) *record.Refusal {
	if refusal, ok := errors.AsType[*record.Refusal](err); ok {
		return refusal
	}
	return record.Refuse(record.Failed, "FAILED", "%s", oneLine(err))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// asksForJSON serves a command line that failed to parse.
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
				row[i] = canon.Printable(cmp.Or(row[i], "-"))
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
