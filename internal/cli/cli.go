// Package cli is the commands and their output. Exit status: 0 success; 1 a
// check or operation failed; 2 bad usage or refused input; 3 a scenario's
// assertions failed.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line and returns the exit status.
func Main() int {
	syscall.Umask(0o077)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(150) // the live heap is small, and calls make much garbage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait
	a := &app{out: os.Stdout, errs: os.Stderr}
	cmd, err := a.root().ExecuteContextC(ctx)
	if err != nil && !a.running {
		a.json = asksForJSON(os.Args[1:])
		err = errUsage.Saying("%v; see `%s --help`.", oneLine(err), cmd.CommandPath())
	}
	return a.finish(err)
}

// app is what every command shares.
type app struct {
	out, errs io.Writer
	json      bool
	running   bool // the command line was understood
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "dungeonq",
		Short:         "Decoys for intruders and stray agents, with an approved and proven response",
		Example:       "  dungeonq defense\n  dungeonq proof defense --out proof",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON only, one object a line")
	root.AddCommand(a.initialise(), a.serve(), a.decoy(), a.alert(), a.target(), a.user(), a.backup(), a.restore(), a.prune(), a.defense(),
		a.assistant(), a.simulate(), a.study(), a.proof(), a.export(), a.verify(),
		a.report(), a.key(), a.doctor(), a.call(), a.connect(), a.observer(), a.version())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, path := range []string{"help", "completion", "completion bash", "completion zsh", "completion fish", "completion powershell"} {
		if cmd, _, err := root.Find(strings.Fields(path)); err == nil {
			cmd.Example = "  dungeonq " + cmp.Or(map[string]string{"help": "help decoy add", "completion": "completion bash"}[path], path)
		}
	}
	return root
}

// run marks the point after which an error is no longer one of usage.
func (a *app) run(fn func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.running = true
		return fn(cmd.Context(), args)
	}
}

// group makes a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Example: commands[0].Example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("name a subcommand") },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// require makes flags that the command has defined compulsory.
func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		if err := cmd.MarkFlagRequired(flag); err != nil {
			panic(err)
		}
	}
}

// given returns a flag's value only if the command line set it.
func given[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}
