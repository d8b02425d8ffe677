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

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// mcpOptions returns what it takes to reach the MCP endpoint at address.
func mcpOptions(address, caFile string) (mcpclient.Options, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return mcpclient.Options{}, errUsage.Withf("the first argument is the MCP endpoint's URL, such as http://127.0.0.1:4198/mcp.")
	}
	token, err := tokenFromEnvironment()
	if err != nil {
		return mcpclient.Options{}, err
	}
	client, err := httpClient(caFile)
	if err != nil {
		return mcpclient.Options{}, err
	}
	return mcpclient.Options{URL: address, Name: "dungeonq-call", Token: token, HTTP: client}, nil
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
			return errUsage.Withf(`the arguments must be one JSON object, quoted for your shell: '{"credential":"…"}'.`)
		}
		o, err := mcpOptions(args[0], caFile)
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

// callFailure returns the error to report for a failed call. A tool's refusal gives exit
// status 1. If the tool does not exist, the error lists those that do.
func callFailure(ctx context.Context, client *mcpclient.Client, tool string, err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		refused.Class = refusal.Failed
		return refused
	}
	names, _ := client.ToolNames(ctx) // without them, the first error stands
	if len(names) > 0 && !slices.Contains(names, tool) {
		return refusal.New(refusal.Invalid, "TOOL_UNKNOWN", "there is no tool %s; the tools are %s.", tool, strings.Join(names, ", "))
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
		o, err := mcpOptions(args[0], caFile)
		if err != nil {
			return err
		}
		ended := make(chan error, 1)
		go func() { ended <- mcpclient.Bridge(ctx, o, a.in, a.out) }() // a read of standard input cannot be interrupted
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return cmd
}

// tokenFromEnvironment reads DUNGEONQ_TOKEN. No flag takes a token, because other users can read a process's arguments.
func tokenFromEnvironment() (secret.Value, error) {
	t := secret.New(strings.TrimSpace(os.Getenv("DUNGEONQ_TOKEN")))
	if t.IsZero() {
		return t, errUsage.Withf("set DUNGEONQ_TOKEN to the token.")
	}
	return t, nil
}

// httpClient trusts caFile alone, or the system's authorities if there is none.
func httpClient(caFile string) (*http.Client, error) {
	if caFile == "" {
		return web.SystemClient(), nil
	}
	client, err := web.ClientTrusting(caFile)
	if err != nil {
		return nil, errUsage.Withf("--ca-file: %v", err)
	}
	return client, nil
}
