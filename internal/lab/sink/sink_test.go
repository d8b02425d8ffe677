package sink

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
)

func TestOnlyAnUnalteredReceiptIsReadBack(t *testing.T) {
	dir := Dir(filepath.Join(t.TempDir(), "sink"))
	message := alert.Message{ID: "alert-1", Title: "A decoy was used"}
	if _, err := dir.Receipt(message.ID); err == nil {
		t.Error("an alert that was never sent has a receipt")
	}
	id, err := dir.Send(t.Context(), message)
	if err != nil || id != canon.Digest(message) {
		t.Fatalf("Send returned %q, %v", id, err)
	}
	receipt, err := dir.Receipt(message.ID)
	if err != nil || receipt.ReceiptID != id || receipt.Message.Title != message.Title {
		t.Fatalf("Receipt returned %+v, %v", receipt, err)
	}

	stored := canon.JSON(receipt)
	for name, file := range map[string]struct {
		alertID string
		text    []byte
	}{
		"an altered message":      {"alert-1", bytes.Replace(stored, []byte("used"), []byte("idle"), 1)},
		"a truncated file":        {"alert-1", stored[:len(stored)-1]},
		"another alert's receipt": {"alert-2", stored},
	} {
		if err := os.WriteFile(dir.path(file.alertID), file.text, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := dir.Receipt(file.alertID); err == nil {
			t.Errorf("%s was read back", name)
		}
	}
}
