// Package sink is the labs' alert channel. It writes each alert to a local directory, so nothing leaves the machine.
package sink

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
)

// Kind is the channel's kind, as the API and exported evidence show it.
const Kind = "LOCAL_SINK_ONLY"

// A Dir is a directory that keeps a receipt for each alert. It is outside the database, so a receipt
// shows independently that the alert was delivered.
type Dir string

// A Receipt is the sink's own record of an alert.
type Receipt struct {
	ReceiptID string        `json:"receiptId"` // the digest of the message
	Message   alert.Message `json:"message"`
}

// Send stores a message and returns its receipt's id. It succeeds only once the receipt has been read back.
func (d Dir) Send(_ context.Context, message alert.Message) (string, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", fmt.Errorf("create the sink's directory: %w", err)
	}
	receipt := Receipt{ReceiptID: canon.Digest(message), Message: message}
	if err := disk.Write(d.path(message.ID), canon.JSON(receipt)); err != nil {
		return "", fmt.Errorf("write the sink's receipt: %w", err)
	}
	stored, err := d.Receipt(message.ID)
	if err != nil {
		return "", err
	}
	return stored.ReceiptID, nil
}

// Receipt reads an alert's receipt, and checks that it matches the message in it.
func (d Dir) Receipt(alertID string) (Receipt, error) {
	text, err := os.ReadFile(d.path(alertID))
	if err != nil {
		return Receipt{}, fmt.Errorf("read the sink's receipt: %w", err)
	}
	var stored Receipt
	if err := json.Unmarshal(text, &stored); err != nil {
		return Receipt{}, fmt.Errorf("parse the sink's receipt for %s: %w", alertID, err)
	}
	if stored.Message.ID != alertID || stored.ReceiptID != canon.Digest(stored.Message) {
		return Receipt{}, fmt.Errorf("the sink's receipt for %s does not match its message", alertID)
	}
	return stored, nil
}

func (d Dir) path(alertID string) string {
	return filepath.Join(string(d), filepath.Base(alertID)+".json")
}
