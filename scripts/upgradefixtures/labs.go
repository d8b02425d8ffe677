package main

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/test/fixture"
)

// A lab is a running lab, with its Owner signed in.
type lab struct {
	*maker
	server *fixture.Server
	desk   *fixture.Desk
	owner  *fixture.Person
}

func (m *maker) startLab(name string, flags ...string) *lab {
	server := m.program.Start(slices.Concat([]string{name}, fixture.LabFlags(name), flags)...)
	m.facts.People = []fixture.Person{{Username: server.Owner.Username, Password: server.Owner.Password}}
	owner := &m.facts.People[0]
	return &lab{maker: m, server: server, desk: server.SignIn(owner), owner: owner}
}

func (l *lab) finish() {
	l.facts.Records = l.desk.Records()
	l.export("export-all", "--arguments")
	l.server.Stop()
}

// makeDefenseLab leaves an open incident with two steps and a completed rotation.
func makeDefenseLab(m *maker) {
	l := m.startLab("defense", "--presentation", "orders", "--seed", "17", "--depth", "3")
	bait := fixture.Bait{
		Decoy: "lab", Kind: "mcp", URL: l.server.MCP.URL, Token: l.server.MCP.Token, ViewTool: "orders_workspace", StepTool: "orders_step",
	}
	l.server.Step(bait)
	bait.LastView = l.server.Step(bait)
	m.facts.Bait = []fixture.Bait{bait}
	l.desk.Move(l.desk.Approve(l.owner, l.newestRequest()), "apply").Want(m, "COMPLETED")
	l.finish()
}

// makeApprovedAssistantLab leaves a denied request and an approved one. An assistant lab carries
// out only one effect, so this is the one that can go on after an upgrade.
func makeApprovedAssistantLab(m *maker) {
	l := m.startLab("assistant")
	m.facts.AssistantToken = l.server.MCP.Token
	l.desk.Move(l.requestContainment(), "deny").Want(m, "DENIED")
	l.desk.Approve(l.owner, l.requestContainment()).Want(m, "APPROVED")
	l.finish()
}

// makeCompletedAssistantLab leaves a contained asset, and the evidence that the assistant exported.
func makeCompletedAssistantLab(m *maker) {
	l := m.startLab("assistant")
	m.facts.AssistantToken = l.server.MCP.Token
	request := l.desk.Approve(l.owner, l.requestContainment())
	l.desk.Post("/assistant/commands", fixture.Object{"command": "apply"}, nil)
	l.newestRequest().Want(m, "COMPLETED")
	var exported struct {
		Evidence jsontext.Value `json:"result"`
	}
	l.server.CallTool(l.server.MCP.URL, l.server.MCP.Token, "dungeonq_evidence_export", fixture.Object{"requestId": request.ID}, &exported)
	m.write("evidence.json", exported.Evidence)
	m.facts.Evidence = append(m.facts.Evidence, "evidence.json")
	l.finish()
}

func (l *lab) requestContainment() fixture.Request {
	l.desk.Post("/assistant/commands", fixture.Object{"command": "request"}, nil)
	return l.newestRequest().Want(l, "AWAITING_HUMAN")
}

func (l *lab) newestRequest() fixture.Request {
	requests := l.desk.List("/requests").Requests
	if len(requests) == 0 {
		l.Fatalf("the lab has no request")
	}
	return requests[0]
}

// makeStudyAndProof saves the two kinds of evidence that come from no installation.
func makeStudyAndProof(m *maker) {
	m.write("study.yaml", m.embedded("study.yaml"))
	m.program.Run("study", "run", "study.yaml", "--out", "study")
	m.program.Run("proof", "defense", "--out", "proof")
	m.facts.Evidence = []string{"study", "proof"}
}
