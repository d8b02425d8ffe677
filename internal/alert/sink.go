package alert

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
)

// SinkKind is the kind of a lab's only channel: nothing leaves the machine.
const SinkKind = "LOCAL_SINK_ONLY"

// A Sink is a directory that keeps a receipt for each message, apart from the database.
type Sink string

// A SinkReceipt is the sink's own record of a message.
type SinkReceipt struct {
	ReceiptID string  `json:"receiptId"`
	Message   Message `json:"message"`
}

// Send stores m, and succeeds only once its receipt has been read back.
func (s Sink) Send(_ context.Context, m Message) (string, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return "", err
	}
	if err := disk.Write(s.path(m.ID), canon.JSON(SinkReceipt{ReceiptID: canon.Digest(m), Message: m})); err != nil {
		return "", err
	}
	kept, err := s.Receipt(m.ID)
	return kept.ReceiptID, err
}

// Receipt reads back what the sink holds for an alert.
func (s Sink) Receipt(alertID string) (SinkReceipt, error) {
	var kept SinkReceipt
	text, err := os.ReadFile(s.path(alertID))
	if err != nil {
		return SinkReceipt{}, err
	}
	if json.Unmarshal(text, &kept) != nil || kept.Message.ID != alertID || kept.ReceiptID != canon.Digest(kept.Message) {
		return SinkReceipt{}, fmt.Errorf("the sink's receipt for %s is damaged", alertID)
	}
	return kept, nil
}

func (s Sink) path(alertID string) string {
	return filepath.Join(string(s), filepath.Base(alertID)+".json")
}
