package labdesk

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/desk/desktest"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/lab/rehearsal"
	"github.com/dungeonq/dungeonq/internal/lab/sink"
)

func TestALabsDeskHasItsBadgeItsHintsAndItsOwnPage(t *testing.T) {
	t.Parallel()
	d := desktest.New(t, Defense(sink.Dir(t.TempDir()), nil))
	d.Stranger().Get("/defense").Want(http.StatusOK, ">Lab</span>", "The lab printed its username")
	owner := d.SignIn(auth.Owner)
	owner.Get("/defense").Want(http.StatusOK, "No decoy has been used", "Protected targets", `href="/defense"`).Without(`href="/assistant"`)
	owner.Get("/alerts").Want(http.StatusOK).Without("Channels are set in")
	owner.Post("/api/v1/assistant/commands", "{}").Want(http.StatusNotFound, "ASSISTANT_UNAVAILABLE")

	plain := desktest.New(t, desk.Extension{}).SignIn(auth.Owner)
	plain.Get("/alerts").Want(http.StatusOK, "Channels are set in").Without(">Lab</span>")
	plain.Get("/defense").Want(http.StatusNotFound)
}

func TestOnlyAnOwnerCommandsTheAssistant(t *testing.T) {
	t.Parallel()
	d := desktest.New(t, Assistant(sink.Dir(t.TempDir()), rehearsal.New(mcpclient.Options{}, nil)))
	owner, operator := d.SignIn(auth.Owner), d.SignIn(auth.Operator)
	owner.Get("/assistant").Want(http.StatusOK, "Investigate this incident", `href="/assistant"`)
	owner.Post("/api/v1/assistant/commands", `{"command":"approve"}`).Want(http.StatusBadRequest, "COMMAND_UNKNOWN")
	operator.Get("/assistant").Want(http.StatusOK, "Only an Owner can give it commands")
	operator.Post("/api/v1/assistant/commands", `{"command":"apply"}`).Want(http.StatusForbidden)
}

func TestAReceiptComesFromTheSink(t *testing.T) {
	t.Parallel()
	alerts := sink.Dir(t.TempDir())
	auditor := desktest.New(t, Defense(alerts, nil)).SignIn(auth.Auditor)
	auditor.Get("/api/v1/alerts/alert-1/receipt").Want(http.StatusNotFound, "RECEIPT_NOT_FOUND")
	id, err := alerts.Send(t.Context(), alert.Message{ID: "alert-1"})
	if err != nil {
		t.Fatal(err)
	}
	auditor.Get("/api/v1/alerts/alert-1/receipt").Want(http.StatusOK, id)
}

func TestAnOriginThatHangsDoesNotHoldUpThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hanging := lab{readOrigin: func(ctx context.Context) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}}
		if got := hanging.originHolds(t.Context()); got != "It is not answering." {
			t.Errorf("got %q", got)
		}
	})
}
