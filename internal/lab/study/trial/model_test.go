package trial

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/lab/study"
)

func TestABudgetChargesNothingForARefusedRequest(t *testing.T) {
	b := budget{limits: study.Limits{ModelCalls: 2, Tokens: 100}}
	check(t, b.reserve(60))
	if err := b.reserve(41); !errors.Is(err, errBudgetSpent) {
		t.Fatalf("going over the token limit gave %v", err)
	}
	b.adjust(0, -10)
	check(t, b.reserve(50))
	if err := b.reserve(0); !errors.Is(err, errBudgetSpent) {
		t.Fatalf("going over the call limit gave %v", err)
	}
}

func TestTheLimitOnModelCallsHoldsAcrossAResumption(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, `{"choices":[{"message":{"refusal":"No."}}],"usage":{"total_tokens":30}}`)
	}))
	defer server.Close()
	protocol := writeProtocol(t, "participant: {kind: model, model: m, url: '"+server.URL+"'}\n"+
		"arms: [{name: a}, {name: b}]\nlimits: {modelCalls: 1, tokens: 100000}")
	out := t.TempDir()
	_, ended := runStudy(t, protocol, out)
	for _, run := range ended {
		if run.ModelCalls == 0 {
			check(t, os.Remove(filepath.Join(out, study.RunFile(run.Run))))
		} else if run.Status != study.Refused || run.Tokens != 30 {
			t.Errorf("%+v", run)
		}
	}
	_, ended = runStudy(t, protocol, out)
	if requests.Load() != 1 || len(ended) != 1 || ended[0].Problem != errBudgetSpent.Error() {
		t.Errorf("after %d requests: %+v", requests.Load(), ended)
	}
}

func TestALateRejectionDoesNotBringBackAnEarlierCapForm(t *testing.T) {
	var cache capFormCache
	strict := modelID{name: "strict"}
	cache.reject(strict, onlyMaxCompletionTokens)
	cache.reject(strict, bothFields)
	if got := cache.current(strict); got != onlyMaxTokens {
		t.Errorf("the form is %d", got)
	}
	if got := cache.current(modelID{name: "other"}); got != bothFields {
		t.Errorf("another model's form is %d", got)
	}
}

func TestAMessageKeepsItsProvidersFieldsInTheHistory(t *testing.T) {
	for sent, want := range map[string]string{
		`{"content":"Hi.","reasoning_content":"Hm.","audio":null}`: `{"role":"assistant","content":"Hi.","reasoning_content":"Hm."}`,
		`{"content":null,"annotations":[]}`:                        `{"role":"assistant","content":""}`,
	} {
		var m message
		check(t, json.Unmarshal([]byte(sent), &m))
		if got := string(canon.JSON(m.forHistory())); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyAKnownFinishReasonMeansThatAReplyWasCut(t *testing.T) {
	for reason, cut := range map[string]bool{
		"stop": false, "": false, "eos": false, "length": true, "content_filter": true, "abort": true,
	} {
		if err := checkFinished(reason, 10); (err != nil) != cut {
			t.Errorf("%q gave %v", reason, err)
		}
	}
}

func TestAnExcerptSaysWhenItIsCut(t *testing.T) {
	if got := excerpt("abcd", 4); got != "abcd" {
		t.Errorf("got %q", got)
	}
	if got := excerpt("abcde", 4); !strings.HasSuffix(got, "[cut: over 4 bytes, 5 in all]") {
		t.Errorf("got %q", got)
	}
}
