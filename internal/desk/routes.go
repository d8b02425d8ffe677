package desk

import "github.com/dungeonq/dungeonq/internal/auth"

// Routes is the whole Owner API, under /api/v1.
func (d *Desk) Routes() []Route {
	return []Route{
		post("/login", anyone, d.login, "Sign in, and get the session cookie"),
		post("/login/challenge", anyone, d.challenge, "Get a challenge for signing in with a passkey"),
		post("/logout", auth.Read, d.logout, "End the session"),
		get("/account", auth.Read, d.account, "Say who is signed in"),
		post("/account/totp", auth.Read, d.enrolTOTP, "Start to set up an authenticator app"),
		post("/account/totp/confirm", auth.Read, d.confirmTOTP, "Put the new authenticator in force"),
		post("/account/recovery-codes", auth.Read, d.renewCodes, "Replace the recovery codes"),
		post("/account/password", auth.Read, d.changePassword, "Change the password"),
		post("/account/challenge", auth.Read, d.challenge, "Get a passkey's challenge, bound to a manifest"),
		post("/account/passkeys", auth.Read, d.beginPasskey, "Start to make a passkey"),
		post("/account/passkeys/confirm", auth.Read, d.addPasskey, "Store the new passkey"),
		post("/account/passkeys/remove", auth.Read, d.removePasskeys, "Forget all passkeys"),

		get("/members", auth.Read, d.members, "List the members"),
		post("/members", auth.Decide, d.invite, "Invite a member"),
		post("/members/{id}/role", auth.Decide, d.setRole, "Change a member's role"),
		post("/members/{id}/remove", auth.Decide, d.remove, "Remove a member"),
		post("/invitations/accept", anyone, d.accept, "Join, and choose a password"),
		get("/tokens", auth.Read, d.tokens, "List assistants' and Observers' tokens"),
		post("/tokens", auth.Decide, d.issueToken, "Issue a token, which is shown once"),
		post("/tokens/{id}/revoke", auth.Decide, d.revokeToken, "Revoke a token"),

		get("/targets", auth.Read, d.targets, "List the targets"),
		get("/decoys", auth.Read, d.decoys, "List the decoys"),
		post("/decoys", auth.Triage, d.plant, "Plant a decoy, and get its bait"),
		post("/decoys/inventory", auth.Triage, d.inventory, "Load an inventory of decoys"),
		post("/decoys/{id}/revoke", auth.Triage, d.revoke, "Revoke a decoy"),
		post("/decoys/{id}/mute", auth.Triage, d.mute, "Mute one source for a time"),
		get("/decoys/{id}/world", auth.Read, d.world, "Get a decoy's world bundle"),
		get("/decoys/{id}/calls", auth.Read, d.connections, "List its requests outside any incident"),

		get("/incidents", auth.Read, d.incidents, "List the incidents"),
		get("/incidents/{id}", auth.Read, d.incident, "Get an incident"),
		get("/incidents/{id}/calls", auth.Read, d.calls, "List an incident's calls"),
		post("/incidents/{id}/acknowledge", auth.Triage, d.assess(d.Control.Acknowledge), "Stop the reminders"),
		post("/incidents/{id}/close", auth.Triage, d.assess(d.Control.Close), "Close it, and deny its requests"),

		get("/requests", auth.Read, d.requests, "List the requests", "incidentId"),
		get("/requests/{id}", auth.Read, d.request, "Get a request"),
		post("/requests", auth.Ask, d.propose, "Request a target's effect"),
		post("/requests/{id}/approve", auth.Decide, d.decide(d.Control.Approvable, d.Control.Approve), "Approve one manifest"),
		post("/requests/{id}/resume", auth.Decide, d.decide(d.Control.Unsettled, d.Control.Resume), "Finish an unknown claim"),
		post("/requests/{id}/abandon", auth.Decide, d.decide(d.Control.Unsettled, d.Control.Abandon), "Give an unknown claim up"),
		post("/requests/{id}/apply", auth.Apply, move(d.Control.Apply), "Carry out what was approved, once"),
		post("/requests/{id}/refresh", auth.Ask, move(d.Control.Refresh), "Reopen an expired request"),
		post("/requests/{id}/reconcile", auth.Ask, move(d.Control.Reconcile), "Look again at an unknown outcome"),
		post("/requests/{id}/deny", auth.Triage, move(d.Control.Deny), "Deny a request, or withdraw its approval"),

		get("/alerts", auth.Read, d.alerts, "List the alerts on each channel"),
		get("/channels", auth.Read, d.channels, "List the channels, and each one's last problem"),
		get("/alerts/{id}/receipt", auth.Read, d.sinkReceipt, "Read an alert back from a lab's sink"),
		get("/journal", auth.Read, d.journal, "Search the journal", "q"),
		get("/checkpoint", auth.Read, d.checkpoint, "Get the latest checkpoint, with a consistency proof", "from"),
		get("/export", auth.Read, d.export, "Download signed evidence", "incidentId", "arguments"),
		get("/calls.csv", auth.Read, d.callsCSV, "Download calls for a spreadsheet", "incidentId", "arguments"),

		post("/assistant/commands", auth.Apply, d.command, "Give the lab's scripted assistant a command"),

		get("/observers", auth.Read, d.observers, "List the Observers"),
		get("/observer/checkpoint", auth.Witness, d.checkpoint, "Get the latest checkpoint, as an Observer", "from"),
		get("/observer/feed", auth.Witness, d.feed, "Follow the world events", "after"),
		get("/observer/packs/{id}", auth.Witness, d.pack, "Get a world pack by its digest"),
		post("/observer/report", auth.Witness, d.report, "Say how far an Observer has got"),
	}
}
