package process

import (
	"context"
	"io"
	"os"
	"testing"
	"time"
)

func TestCancellingKillsWhatTheProgramStarted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cmd := Command(ctx, "sh", "-c", "sleep 60 & echo; wait")
	cmd.Stdout = writer
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	writer.Close()
	if err := reader.SetReadDeadline(time.Now().Add(30 * time.Second)); err != nil {
		t.Fatal(err)
	}
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	cancel()
	// The pipe ends only once the shell and its child have both gone.
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the program's child is still running: %v", err)
	}
	if cmd.Wait() == nil {
		t.Error("a killed program was reported to have succeeded")
	}
}
