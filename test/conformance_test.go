package test

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// inapplicable is the checks that no tools-only server can pass, and why.
var inapplicable = map[string]string{
	"sep-2575-server-rejects-undeclared-capability":          "needs the fixture tool test_missing_capability",
	"sep-2575-missing-capability-http-400":                   "needs the fixture tool test_missing_capability",
	"sep-2575-http-server-no-independent-requests-on-stream": "needs the fixture tool test_streaming_elicitation",
	"sep-2575-server-no-log-without-loglevel":                "needs the fixture tool test_logging_tool",
	"sep-2549-prompts-list-caching-hints":                    "needs prompts",
	"sep-2549-resources-list-caching-hints":                  "needs resources",
	"sep-2549-resources-templates-list-caching-hints":        "needs resources",
}

func TestConformance(t *testing.T) {
	t.Parallel()
	const (
		released = "node_modules/@modelcontextprotocol/conformance/dist/index.js"
		next     = "node_modules/conformance-next/dist/index.js"
	)
	testkit.Node(t) // skips before a lab is started
	lab := defenseLab(t)
	// The suite cannot send a token. The proxy adds it, and keeps the Host under test.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse(lab.MCP.URL)
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		r.Out.Header.Set("Authorization", "Bearer "+lab.MCP.Token)
	}})
	defer proxy.Close()

	for _, c := range []struct{ suite, revision, scenario string }{
		{released, "2025-11-25", "server-initialize"},
		{released, "2025-11-25", "ping"},
		{released, "2025-11-25", "tools-list"},
		{released, "2025-11-25", "dns-rebinding-protection"},
		{next, "2026-07-28", "server-stateless"},
		{next, "2026-07-28", "tools-list"},
		{next, "2026-07-28", "dns-rebinding-protection"},
		{next, "2026-07-28", "http-header-validation"},
		{next, "2026-07-28", "caching"},
	} {
		t.Run(c.revision+"/"+c.scenario, func(t *testing.T) {
			out := t.TempDir()
			run := testkit.Finish(t, testkit.Node(t, c.suite, "server", "--url", proxy.URL+"/mcp",
				"--spec-version", c.revision, "--scenario", c.scenario, "--output-dir", out))
			files := must(filepath.Glob(filepath.Join(out, "*", "checks.json")))(t)
			if len(files) != 1 {
				t.Fatalf("the suite left no result:\n%s%s", run.Stdout, run.Stderr)
			}
			passed := 0
			for _, got := range parsed[[]struct {
				ID      string `json:"id"`
				Status  string `json:"status"`
				Message string `json:"errorMessage"`
			}](t, string(must(os.ReadFile(files[0]))(t))) {
				failed := got.Status == "FAILURE" || got.Status == "WARNING"
				excused := inapplicable[got.ID] != ""
				if failed != excused {
					t.Errorf("%s: %s (listed as inapplicable: %t) %s", got.ID, got.Status, excused, got.Message)
				}
				if got.Status == "SUCCESS" {
					passed++
				}
			}
			t.Logf("%d checks passed", passed)
			if passed == 0 {
				t.Fail()
			}
		})
	}
}
