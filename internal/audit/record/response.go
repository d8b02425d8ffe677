package record

// AssistantEvidenceVersion names the format of what an assistant exports.
const AssistantEvidenceVersion = "dungeonq.assistant-evidence/v1"

// A Response is a request in the form that the assistant's tools return.
type Response struct {
	RequestID       string   `json:"requestId"`
	AssetID         string   `json:"assetId"`
	EventID         string   `json:"eventId"`
	ExpectedVersion int64    `json:"expectedVersion"`
	Draft           Manifest `json:"draft"`
	ManifestDigest  string   `json:"manifestDigest"`
	State           State    `json:"state"`
	Receipt         *Receipt `json:"receipt"`
}

// Response returns r in the form that an assistant reads.
func (r Request) Response() Response {
	return Response{
		RequestID:       r.ID,
		AssetID:         r.Target,
		EventID:         r.IncidentID,
		ExpectedVersion: r.Manifest.ExpectedGeneration,
		Draft:           r.Manifest,
		ManifestDigest:  r.ManifestDigest,
		State:           r.State,
		Receipt:         r.Receipt,
	}
}

// AssistantEvidence is the document that an assistant exports about one request.
type AssistantEvidence struct {
	SchemaVersion    string          `json:"schemaVersion"`
	Response         Response        `json:"response"`
	VerificationKey  VerificationKey `json:"verificationKey"`
	ReceiptVerified  bool            `json:"receiptVerified"`
	Authority        string          `json:"authority"`
	CommercialReady  bool            `json:"commercialReady"`
	RuntimeIsolation string          `json:"runtimeIsolation"`
}
