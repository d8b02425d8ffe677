package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/alert/channel"
	"github.com/dungeonq/dungeonq/internal/detect/alert/channel/channeltest"
)

var kinds = channel.Kinds{Kind}

func keysWith(key []byte) string {
	return "kind: webhook, secret: whsec_" + base64.StdEncoding.EncodeToString(key)
}

func TestAFindingIsSigned(t *testing.T) {
	key := bytes.Repeat([]byte{7}, 32)
	post := channeltest.Send(t, kinds, keysWith(key), channeltest.Message(), http.StatusNoContent)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("alert-1." + post.Header.Get("Webhook-Timestamp") + "." + post.Body))
	signature := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	if post.Err != nil || post.Header.Get("Webhook-Id") != "alert-1" || post.Header.Get("Webhook-Signature") != signature {
		t.Errorf("got %+v, want the signature %s", post, signature)
	}
	for _, want := range []string{
		`{"type":"dungeonq.contact","timestamp":"2027-01-15T08:00:00Z","data":{"class_uid":2004,"category_uid":2,`,
		`"unmapped":{"user_agent":"<!channel> https[:]//evil[.]example"}`,
	} {
		if !strings.Contains(post.Body, want) {
			t.Errorf("%s lacks %s", post.Body, want)
		}
	}
}

func TestAnIncidentIsOneFinding(t *testing.T) {
	for _, c := range []struct {
		topic             alert.Topic
		incident, uid     string
		typeUID, severity int
	}{
		{alert.Contact, "incident-1", "incident-1", 200401, 4},
		{alert.Result, "incident-1", "incident-1", 200402, 3},
		{alert.Heartbeat, "", "alert-1", 200401, 1},
	} {
		f := newFinding(alert.Message{ID: "alert-1", Topic: c.topic, Incident: c.incident})
		if f.Info.UID != c.uid || f.TypeUID != c.typeUID || f.SeverityID != c.severity {
			t.Errorf("%s gives %+v", c.topic, f)
		}
	}
}

func TestTheKeyHas24To64Bytes(t *testing.T) {
	for length, isValid := range map[int]bool{23: false, 24: true, 64: true, 65: false} {
		if _, err := channeltest.Load(kinds, keysWith(make([]byte, length))+", url: 'https://soc.example'"); (err == nil) != isValid {
			t.Errorf("a key of %d bytes gives %v", length, err)
		}
	}
}
