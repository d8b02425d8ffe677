package page

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/record"
)

var readbacks = map[string]string{
	record.AssetContained:    "The asset is contained",
	record.OthersUnchanged:   "No other asset changed",
	record.OldKeyDenied:      "The old credential is refused",
	record.NewKeyBusiness:    "The business works on the new one",
	record.OldConsumerDenied: "Earlier sessions are ended, where they were checked",
	record.DecoyKeyDenied:    "The decoy's credential is refused",
}

// Words turns a code into a phrase: AWAITING_HUMAN gives "Awaiting human".
func Words(code any) string {
	s := strings.ReplaceAll(fmt.Sprint(code), "_", " ")
	if s == "" {
		return ""
	}
	return strings.Replace(s[:1]+strings.ToLower(s[1:]), "Totp", "TOTP", 1)
}

// tone names the colour of a state. Colour is never the only sign of one.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "COMPLETED", "DELIVERED", "ACCEPTED", "OK":
		return "good"
	case "OPEN", "USED", "AWAITING_HUMAN", "APPROVED", "CLAIMED", "PENDING", "EXPIRED":
		return "wait"
	case "UNKNOWN", "FAILED", "ABANDONED":
		return "bad"
	}
	return "calm"
}

// Story says in a sentence what a journal event records.
func Story(e record.EventBody) string {
	var d struct {
		record.RequestDetails
		Receipt any    `json:"receipt"` // an alert's is text
		Source  string `json:"source"`
		Channel string `json:"channel"`
		Verdict string `json:"verdict"`
		Reason  string `json:"reason"`
	}
	_ = json.Unmarshal(e.Details, &d) // details of another shape leave the bare kind
	story := Words(e.Kind)
	switch e.Kind {
	case record.DecoyContact:
		story = "The decoy was used from " + cmp.Or(d.Source, "this machine")
	case record.NotificationResult:
		story = fmt.Sprintf("Alert %s: %s", strings.ToLower(string(d.State)), cmp.Or(d.Channel, "local sink"))
	case record.RotationRequested:
		story = "Response proposed"
		if d.Manifest != nil {
			story += " for " + d.Manifest.Target
		}
		if d.By == "contact" {
			return story
		}
	case record.RotationApproved:
		story = "Approved"
		if d.Approval != nil {
			return fmt.Sprintf("Approved by %s, with %s", d.By, d.Approval.Method)
		}
	case record.RotationClaimed:
		story = "Execution started"
	case record.RotationResult:
		story = "Outcome: " + strings.ToLower(Words(d.State))
	case record.RotationStep:
		return "Step: " + strings.ToLower(Words(d.Note))
	case "LOGIN_FAILED", "REAUTHENTICATION_FAILED", "ENROLMENT_FAILED":
		if d.Source != "" {
			story += " from " + d.Source
		}
		if d.Reason != "" { // older events have none
			story += ": " + strings.ToLower(Words(d.Reason))
		}
	case record.MoveRefused:
		story = fmt.Sprintf("Refused a move by %s: %s", d.By, strings.ToLower(Words(d.Note)))
		if d.Count > 1 {
			story += fmt.Sprintf(" (%d times so far)", d.Count)
		}
		return story
	case record.SessionsSwept:
		story = "Sessions swept again"
	default:
		story = strings.Replace(story, "Rotation ", "Request ", 1)
	}
	if d.By != "" {
		story += " by " + d.By
	}
	if d.Verdict != "" {
		story += ", as " + strings.ToLower(Words(d.Verdict))
	}
	if d.Note != "" {
		story += ". " + d.Note
	}
	return story
}
