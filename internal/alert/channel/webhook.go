package channel

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Webhook posts an OCSF Detection Finding, signed as Standard Webhooks says.
type Webhook struct {
	Endpoint
	sign func(id string, at time.Time, body []byte) (string, error)
}

// NewWebhook takes a key written whsec_ and base64.
func NewWebhook(to Endpoint, key secret.Value) (Webhook, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(key.Reveal()), "whsec_"))
	if err != nil || len(raw) < 24 || len(raw) > 64 {
		return Webhook{}, errors.New("the key is not the base64 of 24 to 64 bytes")
	}
	signer, err := standardwebhooks.NewWebhookRaw(raw)
	return Webhook{to, signer.Sign}, err
}

const detectionFinding = 2004

type finding struct {
	ClassUID    int    `json:"class_uid"`
	CategoryUID int    `json:"category_uid"`
	ActivityID  int    `json:"activity_id"`
	TypeUID     int    `json:"type_uid"`
	SeverityID  int    `json:"severity_id"`
	Time        int64  `json:"time"`
	Message     string `json:"message"`
	Metadata    struct {
		Version string `json:"version"`
		UID     string `json:"uid"`
		Product struct {
			Name string `json:"name"`
		} `json:"product"`
	} `json:"metadata"`
	Info struct {
		UID   string `json:"uid"`
		Title string `json:"title"`
		Desc  string `json:"desc"`
		URL   string `json:"src_url,omitzero"`
	} `json:"finding_info"`
	Unmapped map[string]string `json:"unmapped"` // the facts, by label
}

var severities = map[alert.Topic]int{alert.Contact: 4, alert.Update: 4, alert.Unapplied: 4, alert.Heartbeat: 1, alert.Test: 1}

// Send implements [alert.Sender]. An incident is one finding: its contact creates it, and all else updates it.
func (w Webhook) Send(ctx context.Context, m alert.Message) (string, error) {
	f := finding{
		ClassUID: detectionFinding, CategoryUID: 2, ActivityID: 1, SeverityID: cmp.Or(severities[m.Topic], 3),
		Time: m.At, Message: plain(m.Title), Unmapped: map[string]string{},
	}
	if m.Incident != "" && m.Topic != alert.Contact {
		f.ActivityID = 2
	}
	f.TypeUID = detectionFinding*100 + f.ActivityID
	f.Metadata.Version = "1.8.0"
	f.Metadata.UID = m.ID
	f.Metadata.Product.Name = "DungeonQ"
	f.Info.UID = cmp.Or(m.Incident, m.ID)
	f.Info.Title = f.Message
	f.Info.Desc = strings.Join(lines(m), "\n")
	f.Info.URL = m.Link
	for _, fact := range m.Facts {
		f.Unmapped[strings.ReplaceAll(strings.ToLower(fact.Label), " ", "_")] = value(fact)
	}
	body := canon.JSON(struct {
		Type      string  `json:"type"`
		Timestamp string  `json:"timestamp"`
		Data      finding `json:"data"`
	}{"dungeonq." + strings.ToLower(string(m.Topic)), time.UnixMilli(m.At).UTC().Format(time.RFC3339), f})
	now := time.Now()
	signature, err := w.sign(m.ID, now, body)
	if err != nil {
		return "", err
	}
	return w.post(ctx, body, http.Header{
		"Webhook-Id": {m.ID}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
	}, http.StatusGone)
}
