package record

import "github.com/go-json-experiment/json/jsontext"

// The journal's formats.
const (
	EventVersion      = "dungeonq.lab-audit/v1"
	GovernanceVersion = "dungeonq.lab-evidence/v1"
)

// Kinds of journal event that verifiers follow from contact to result.
const (
	DecoyContact       = "DECOY_CONTACT"
	NotificationResult = "NOTIFICATION_RESULT"
	RotationRequested  = "ROTATION_REQUESTED"
	RotationRefreshed  = "ROTATION_REFRESHED"
	RotationApproved   = "ROTATION_APPROVED"
	RotationClaimed    = "ROTATION_CLAIMED"
	RotationResult     = "ROTATION_RESULT"
)

// An Event is one link of the journal's hash chain.
type Event struct {
	Body   EventBody `json:"body"`
	Digest string    `json:"digest"`
}

// EventBody is what an event's digest covers.
type EventBody struct {
	SchemaVersion  string         `json:"schemaVersion"`
	Profile        Profile        `json:"profile"`
	Sequence       int64          `json:"sequence"`
	PreviousDigest *string        `json:"previousDigest"`
	Now            int64          `json:"now"`
	Tenant         string         `json:"tenant"` // the installation
	Kind           string         `json:"kind"`
	Subject        string         `json:"subject"`
	Details        jsontext.Value `json:"details"`
}

// Governance is a whole journal with the receipts that it mentions.
type Governance struct {
	SchemaVersion string    `json:"schemaVersion"`
	Profile       Profile   `json:"profile"`
	Receipts      []Receipt `json:"receipts"`
	Events        []Event   `json:"events"`
}

// ContactDetails are the details of a [DecoyContact] event.
type ContactDetails struct {
	Decoy               string `json:"decoy"`
	Source              string `json:"source"`
	WorldID             string `json:"worldId,omitzero"`
	EventDigest         string `json:"eventDigest,omitzero"`
	ActorClassification string `json:"actorClassification"`
}

// NotificationDetails are the details of a [NotificationResult] event.
type NotificationDetails struct {
	AlertID  string `json:"alertId"`
	Channel  string `json:"channel"`
	EventID  int64  `json:"eventId"` // the sequence of the event that it told of
	Attempts int    `json:"attempts"`
	State    string `json:"state"`
	Receipt  string `json:"receipt"`
}

// RequestDetails are the details of every event about a request.
type RequestDetails struct {
	RequestID      string    `json:"requestId"`
	IncidentID     string    `json:"incidentId"`
	ManifestDigest string    `json:"manifestDigest"`
	State          State     `json:"state"`
	By             string    `json:"by,omitzero"`
	Note           string    `json:"note,omitzero"`
	Manifest       *Manifest `json:"manifest,omitzero"`
	Approval       *Approval `json:"approval,omitzero"`
	Checks         Checks    `json:"checks,omitzero"`
	ReceiptDigest  string    `json:"receiptDigest,omitzero"`
}

// A Call is the logged part of one request that bore a decoy's token. Its
// arguments stand apart, behind a salted digest, so that they can be withheld
// or dropped. The fields are in key order: its plain encoding is canonical.
type Call struct {
	ArgumentsDigest string `json:"argumentsDigest"`
	At              int64  `json:"at"`
	Client          string `json:"client"`
	Decoy           string `json:"decoy"`
	Incident        string `json:"incident"` // empty if it was no use of a tool
	Outcome         string `json:"outcome"`  // OK, or the refusal's code
	Peer            string `json:"peer"`     // the TCP peer, whatever the headers say
	Revision        int    `json:"revision"` // of the world that the reply showed
	Source          string `json:"source"`
	Tool            string `json:"tool"`
	Via             string `json:"via"`
}
