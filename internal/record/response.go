package record

// AssistantEvidenceVersion names the format of what an assistant exports.
const AssistantEvidenceVersion = "dungeonq.assistant-evidence/v1"

// A Response is a request in the assistant's words.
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

// Response words r for an assistant.
func (r Request) Response() Response {
	return Response{r.ID, r.Target, r.IncidentID, r.Manifest.ExpectedGeneration, r.Manifest, r.ManifestDigest, r.State, r.Receipt}
}

// AssistantEvidence is one response, exported.
type AssistantEvidence struct {
	SchemaVersion    string          `json:"schemaVersion"`
	Response         Response        `json:"response"`
	VerificationKey  VerificationKey `json:"verificationKey"`
	ReceiptVerified  bool            `json:"receiptVerified"`
	Authority        string          `json:"authority"`
	CommercialReady  bool            `json:"commercialReady"`
	RuntimeIsolation string          `json:"runtimeIsolation"`
}
