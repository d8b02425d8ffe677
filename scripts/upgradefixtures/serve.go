package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/test/fixture"
)

// firstSecret is each target's secret before any rotation.
const firstSecret = "made-up-first-secret" //nolint:gosec // it opens nothing

// awkwardText has what a careless copy between databases would damage.
const awkwardText = "it's \"wrong\" \\ 鍵\n"

// An installation is a running `serve`, with its first Owner signed in.
type installation struct {
	*maker
	server      *fixture.Server
	desk        *fixture.Desk
	owner       *fixture.Person
	webhookDown atomic.Bool
}

func makeSQLite(m *maker) {
	m.makeInstallation(m.embedded("dungeonq.yaml"))
}

// makeInstallation runs a server through a short life. It leaves a claim UNKNOWN on the target
// "queue", and on each of the other targets that are named.
func (m *maker) makeInstallation(configuration []byte, moreUnknown ...string) {
	in := m.startInstallation(configuration)
	in.addPeople()
	in.issueTokens()

	// One decoy has a closed incident with a completed rotation, and an open one with an approval.
	laptop := in.plant("laptop", "orders_workspace", "orders_step",
		"--guards", "cache", "--host", "laptop-7", "--person", "build team", "--path", "/srv/old/.mcp.json")
	in.server.Send(laptop, fixture.RPC("tools/list", fixture.Object{}))
	in.server.Step(laptop)
	in.server.Step(laptop)
	in.desk.Move(in.desk.Approve(in.owner, in.desk.NewestRequest("cache")), "apply").Want(m, "COMPLETED")
	closed := in.desk.OpenIncident("laptop")
	in.desk.Post("/incidents/"+closed+"/close", fixture.Object{"verdict": "INTRUSION", "note": "Rotated. It's done — naïve \\ 鍵"}, nil)
	in.server.Step(laptop)
	in.desk.Approve(in.owner, in.desk.NewestRequest("cache")).Want(m, "APPROVED")

	// Another has the operator's own theme, a refused call, and a claim that could not be confirmed.
	runner := in.plant("ci-runner", "freight_shipment", "freight_action", "--theme", "freight", "--guards", "queue")
	in.server.Step(runner)
	in.server.Send(runner, fixture.RPC("tools/call", fixture.Object{
		"name": "freight_declaration", "arguments": fixture.Object{"credential": awkwardText},
	}))
	in.desk.Post("/incidents/"+in.desk.OpenIncident("ci-runner")+"/acknowledge", fixture.Object{"note": "Looking."}, nil)
	in.leaveUnknown(in.desk.NewestRequest("queue"))
	for _, target := range moreUnknown {
		var drill fixture.Request
		in.desk.Post("/requests", fixture.Object{"target": target}, &drill)
		in.leaveUnknown(drill)
	}

	in.plant("never-used", "hr_personnel_file", "hr_file_action", "--theme", "hr", "--alert-on-connect")
	in.plant("retired", "orders_workspace", "orders_step")
	m.program.Run("decoy", "revoke", "retired", "--data-dir", "data")
	in.server.Use(in.plant("wiki-keys", "", "", "--kind", "canarytokens"))
	in.leaveAlertPending(in.plant("office-canary", "", "", "--kind", "opencanary"))

	for i, bait := range m.facts.Bait {
		if bait.Kind == "mcp" && in.desk.OpenIncident(bait.Decoy) != "" {
			m.facts.Bait[i].LastView = in.server.View(bait)
		}
	}
	m.facts.Records = in.desk.Records()
	m.export("export-all", "--arguments")
	m.export("export-incident", "--incident", closed)
	m.write("download.zip", in.desk.Download("/export?incidentId="+in.desk.OpenIncident("laptop")))
	m.facts.Evidence = append(m.facts.Evidence, "download.zip")
	m.program.Run("backup", "--data-dir", "data", "--out", "backup.db")
	in.server.Stop()
}

func (m *maker) startInstallation(configuration []byte) *installation {
	in := &installation{maker: m}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if in.webhookDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	m.Cleanup(webhook.Close)
	m.program.Env = append(m.program.Env, fixture.WebhookVariable+"="+webhook.URL)

	m.write("data/dungeonq.yaml", configuration)
	m.write("freight.yaml", m.embedded("freight.yaml"))
	m.write("service.sh", m.embedded("service.sh"))
	for _, target := range []string{"cache", "queue"} {
		m.write("targets/"+target+"/secret", []byte(firstSecret))
		m.write("targets/"+target+"/store", []byte(firstSecret))
		m.write("targets/"+target+"/sessions", []byte(`"session-1"`))
	}
	in.server = m.program.Start("serve", "--data-dir", "data")
	return in
}

// plant adds a decoy. The two tools are those of its theme, if it has one.
func (in *installation) plant(name, viewTool, stepTool string, flags ...string) fixture.Bait {
	printed := in.program.Run(append([]string{"decoy", "add", name, "--data-dir", "data", "--json"}, flags...)...)
	var bait fixture.Bait
	fixture.Check(in, "decode the bait of "+name, json.Unmarshal(printed, &bait))
	bait.ViewTool, bait.StepTool = viewTool, stepTool
	in.facts.Bait = append(in.facts.Bait, bait)
	return bait
}

// leaveUnknown applies a request while its target's consumer cannot be reloaded. The new secret
// is then set and published, but the rotation cannot be confirmed.
func (in *installation) leaveUnknown(r fixture.Request) {
	in.write("targets/"+r.Target+"/consumer-is-down", nil)
	in.desk.Move(in.desk.Decide(r, "approve", in.owner.RecoveryProof()), "apply").Want(in, "UNKNOWN")
}

// leaveAlertPending lets the alerts so far be delivered, and then uses bait while the webhook fails.
func (in *installation) leaveAlertPending(bait fixture.Bait) {
	anyPending := func() bool {
		return slices.ContainsFunc(in.desk.List("/alerts").Alerts, func(a fixture.Alert) bool { return a.State == "PENDING" })
	}
	fixture.Await(in, "the earlier alerts", func() bool { return !anyPending() })
	in.webhookDown.Store(true)
	in.server.Use(bait)
	fixture.Await(in, "a pending alert", anyPending)
}
