package cli

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

func endpoint(address, caFile string) (o mcpclient.Options, err error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return o, errUsage.Saying("the first argument is the MCP endpoint's URL, such as http://127.0.0.1:4198/mcp.")
	}
	o = mcpclient.Options{URL: address, Name: "dungeonq-call"}
	if o.Token, err = token(); err != nil {
		return o, err
	}
	o.HTTP, err = httpClient(caFile)
	return o, err
}

func (a *app) call() *cobra.Command {
	var (
		caFile string
		list   bool
	)
	cmd := &cobra.Command{
		Use: "call URL TOOL [JSON]", Short: "Call one MCP tool, with the token in DUNGEONQ_TOKEN",
		Example: "  dungeonq call http://127.0.0.1:4198/mcp --list\n  dungeonq call http://127.0.0.1:4198/mcp orders_workspace",
		Args: func(cmd *cobra.Command, args []string) error {
			if list {
				return cobra.ExactArgs(1)(cmd, args)
			}
			return cobra.RangeArgs(2, 3)(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the endpoint's tools and their inputs, in place of a call")
	cmd.Flags().StringVar(&caFile, "ca-file", "", "the authority that verifies an HTTPS endpoint (default: the system's)")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		arguments := jsontext.Value("{}")
		if len(args) > 2 {
			arguments = jsontext.Value(args[2])
		}
		if !arguments.IsValid() || arguments.Kind() != '{' {
			return errUsage.Saying(`the arguments must be one JSON object, quoted for your shell: '{"credential":"…"}'.`)
		}
		o, err := endpoint(args[0], caFile)
		if err != nil {
			return err
		}
		client, err := mcpclient.Connect(ctx, o)
		if err != nil {
			return err
		}
		defer client.Close()
		if list {
			return a.listTools(ctx, client)
		}
		var result jsontext.Value
		if err := client.Call(ctx, args[1], arguments, &result); err != nil {
			return callFailure(ctx, client, args[1], err)
		}
		a.emit(result, func() { a.text(string(canon.Indented(result))) })
		return nil
	})
	return cmd
}

func (a *app) listTools(ctx context.Context, client *mcpclient.Client) error {
	for t, err := range client.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		a.emit(t, func() { a.say("%s\n  %s\n  input: %s", t.Name, t.Description, string(canon.JSON(t.InputSchema))) })
	}
	return nil
}

// callFailure makes a tool's refusal a failed operation, and names the tools if that was the trouble.
func callFailure(ctx context.Context, client *mcpclient.Client, tool string, err error) error {
	if refusal, ok := errors.AsType[*record.Refusal](err); ok {
		refusal.Class = record.Failed
		return refusal
	}
	names, _ := client.ToolNames(ctx) // without them, the first error stands
	if len(names) > 0 && !slices.Contains(names, tool) {
		return record.Refuse(record.Invalid, "TOOL_UNKNOWN", "there is no tool %s; the tools are %s.", tool, strings.Join(names, ", "))
	}
	return err
}

func (a *app) connect() *cobra.Command {
	var caFile string
	cmd := &cobra.Command{
		Use: "connect URL", Short: "Bridge a stdio MCP client to an endpoint, with the token in DUNGEONQ_TOKEN",
		Example: "  dungeonq connect http://127.0.0.1:4198/mcp", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&caFile, "ca-file", "", "the authority that verifies an HTTPS endpoint (default: the system's)")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		o, err := endpoint(args[0], caFile)
		if err != nil {
			return err
		}
		ended := make(chan error, 1)
		go func() { ended <- mcpclient.Bridge(ctx, o, os.Stdin, a.out) }() // a read of standard input cannot be interrupted
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return cmd
}

// token comes from the environment, since other users can read a process's arguments.
func token() (secret.Value, error) {
	t := secret.New(strings.TrimSpace(os.Getenv("DUNGEONQ_TOKEN")))
	if t.IsZero() {
		return t, errUsage.Saying("set DUNGEONQ_TOKEN to the token.")
	}
	return t, nil
}

// httpClient trusts caFile alone, or the system's authorities if there is none.
func httpClient(caFile string) (*http.Client, error) {
	if caFile == "" {
		return web.System(), nil
	}
	client, err := web.Trusting(caFile)
	if err != nil {
		return nil, errUsage.Saying("--ca-file: %v", err)
	}
	return client, nil
}
