package ingest

import (
	"cmp"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// canarytokensTestToken is the token in the event that Canarytokens sends when a webhook is saved.
const canarytokensTestToken = "a+test+token"

// Canarytokens is a webhook for Thinkst's Canarytokens.
var Canarytokens = newKind("canarytokens", "Canarytokens webhook", `{"token":"`+canarytokensTestToken+`"}`, ParseCanarytoken)

// ParseCanarytoken reads the body of a Canarytokens webhook.
func ParseCanarytoken(body []byte) (Event, error) {
	var e struct {
		Token field `json:"token"`
		Kept  struct {
			Channel  field `json:"channel,omitzero"`
			Type     field `json:"token_type,omitzero"`
			Source   field `json:"src_ip,omitzero"`
			Memo     field `json:"memo,omitzero"`
			Time     field `json:"time,omitzero"`
			KeyID    field `json:"key_id,omitzero"`
			Location field `json:"public_location,omitzero"`
			Exposed  field `json:"exposed_time,omitzero"`
		} `json:",embed"`
	}
	if decodeLeniently(body, &e) != nil || e.Token+e.Kept.Type+e.Kept.Channel+e.Kept.KeyID == "" {
		return Event{}, errEvent
	}
	tokenType, memo := cmp.Or(e.Kept.Type, e.Kept.Channel, "token"), cmp.Or(e.Kept.Memo, e.Kept.Location, "no memo")
	return Event{
		IsGreeting:  e.Token == canarytokensTestToken,
		Source:      e.Kept.Source.address(),
		Description: fmt.Sprintf("canarytokens %s: %s", tokenType, memo),
		Details:     canon.JSON(e.Kept),
	}, nil
}
