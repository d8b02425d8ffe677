package desk

import "github.com/dungeonq/dungeonq/internal/auth"

// Routes is the whole Owner API, under /api/v1.
func (d *Desk) Routes() []Route {
	return []Route{
		post("/login", 0, d.login),
		post("/login/challenge", 0, d.challenge),
		post("/logout", auth.Read, d.logout),
		get("/account", auth.Read, d.account),
		post("/account/totp", auth.Read, d.enrolTOTP),
		post("/account/totp/confirm", auth.Read, d.confirmTOTP),
		post("/account/recovery-codes", auth.Read, d.renewCodes),
		post("/account/password", auth.Read, d.changePassword),
		post("/account/challenge", auth.Read, d.challenge),
		post("/account/passkeys", auth.Read, d.beginPasskey),
		post("/account/passkeys/confirm", auth.Read, d.addPasskey),
		post("/account/passkeys/remove", auth.Read, d.removePasskeys),

		get("/members", auth.Read, d.members),
		post("/members", auth.Decide, d.invite),
		post("/members/{id}/role", auth.Decide, d.setRole),
		post("/members/{id}/remove", auth.Decide, d.remove),
		post("/invitations/accept", 0, d.accept),
		get("/tokens", auth.Read, d.tokens),
		post("/tokens", auth.Decide, d.issueToken),
		post("/tokens/{id}/revoke", auth.Decide, d.revokeToken),

		get("/targets", auth.Read, d.targets),
		get("/decoys", auth.Read, d.decoys),
		post("/decoys", auth.Triage, d.plant),
		post("/decoys/inventory", auth.Triage, d.inventory),
		post("/decoys/{id}/revoke", auth.Triage, d.revoke),
		post("/decoys/{id}/mute", auth.Triage, d.mute),
		get("/decoys/{id}/world", auth.Read, d.world),
		get("/decoys/{id}/calls", auth.Read, d.connections),

		get("/incidents", auth.Read, d.incidents),
		get("/incidents/{id}", auth.Read, d.incident),
		get("/incidents/{id}/calls", auth.Read, d.calls),
		post("/incidents/{id}/acknowledge", auth.Triage, d.assess(d.Control.Acknowledge)),
		post("/incidents/{id}/close", auth.Triage, d.assess(d.Control.Close)),

		get("/requests", auth.Read, d.requests),
		get("/requests/{id}", auth.Read, d.request),
		post("/requests", auth.Ask, d.propose),
		post("/requests/{id}/approve", auth.Decide, d.decide(d.Control.Approvable, d.Control.Approve)),
		post("/requests/{id}/resume", auth.Decide, d.decide(d.Control.Unsettled, d.Control.Resume)),
		post("/requests/{id}/abandon", auth.Decide, d.decide(d.Control.Unsettled, d.Control.Abandon)),
		post("/requests/{id}/apply", auth.Apply, move(d.Control.Apply)),
		post("/requests/{id}/refresh", auth.Ask, move(d.Control.Refresh)),
		post("/requests/{id}/reconcile", auth.Ask, move(d.Control.Reconcile)),
		post("/requests/{id}/deny", auth.Triage, move(d.Control.Deny)),

		get("/alerts", auth.Read, d.alerts),
		get("/channels", auth.Read, d.channels),
		get("/alerts/{id}/receipt", auth.Read, d.sinkReceipt),
		get("/journal", auth.Read, d.journal),
		get("/checkpoint", auth.Read, d.checkpoint),
		get("/export", auth.Read, d.export),
		get("/calls.csv", auth.Read, d.callsCSV),

		post("/assistant/commands", auth.Apply, d.command),

		get("/observers", auth.Read, d.observers),
		get("/observer/checkpoint", auth.Witness, d.checkpoint),
		get("/observer/feed", auth.Witness, d.feed),
		get("/observer/packs/{id}", auth.Witness, d.pack),
		post("/observer/report", auth.Witness, d.report),
	}
}
