package test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// inUTF16 returns text as UTF-16 with a byte-order mark.
func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

// zeroFile makes a file of this size that takes no room on the disk.
func zeroFile(t *testing.T, size int64) string {
	path := file(t, "large", "")
	check(t, os.Truncate(path, size))
	return path
}

func TestAUTF16PackMayHoldTheReplacementCharacter(t *testing.T) {
	t.Parallel()
	pack := strings.Replace(string(must(os.ReadFile(example(t, "scenarios/deny.json")))(t)), "the bait", "the \uFFFD bait", 1)
	simulate := func(content string) testkit.Result {
		return testkit.Run(t, "simulate", "--json", file(t, "pack.json", content))
	}
	want := simulate(pack).Want(t, 0, "\uFFFD").Stdout
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		saved := inUTF16(order, pack)
		if got := simulate(saved).Want(t, 0).Stdout; got != want {
			t.Errorf("%v gives\n%s\nwant\n%s", order, got, want)
		}
		loneSurrogate := strings.Replace(saved, string(order.AppendUint16(nil, 0xFFFD)), string(order.AppendUint16(nil, 0xD800)), 1)
		simulate(loneSurrogate).Want(t, 2, "not UTF-8 or UTF-16")
		simulate(saved+" ").Want(t, 2, "not UTF-8 or UTF-16")
	}
}

func TestAReportReplacesNoOtherFileHoweverLarge(t *testing.T) {
	t.Parallel()
	testkit.Run(t, "report", t.TempDir(), "--out", zeroFile(t, 65<<20)).Want(t, 2, "is not a report")
}

func TestTheVerifierNamesItsLimit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.Rename(zeroFile(t, 256<<20+1), filepath.Join(dir, "index.json")))
	testkit.Run(t, "verify", dir).Want(t, 1, "index.json", "over the limit of 256 MiB")
}

// unreadableBodies serves a successful reply of 33 MiB at /large, and one that breaks off at any other path.
func unreadableBodies(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", fmt.Sprint(33<<20))
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{}}`)
		for r.URL.Path == "/large" {
			if _, err := w.Write(bytes.Repeat([]byte(" "), 4096)); err != nil {
				return
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheBridgeSaysWhenAMessageIsNotWhole(t *testing.T) {
	t.Parallel()
	url := unreadableBodies(t)
	bridge := func(path, input string) testkit.Result {
		cmd := testkit.Command(t, "connect", url+path)
		cmd.Env, cmd.Stdin = append(cmd.Env, "DUNGEONQ_TOKEN=token"), strings.NewReader(input)
		return testkit.Finish(t, cmd)
	}
	bridge("/large", rpc("ping", "{}")).Want(t, 0, `"error"`, "over the limit of 8388608 bytes")
	bridge("/broken", rpc("ping", "{}")).Want(t, 0, `"error"`, "broke off")
	bridge("/broken", strings.Repeat("x", 9<<20)).Want(t, 1, "over the limit of 8388608 bytes")
}

func TestOnlyACallerThatParsesAReplyNeedsAllOfIt(t *testing.T) {
	t.Parallel()
	url := unreadableBodies(t)
	client := web.Client{HTTP: testHTTP, URL: url, Token: secret.New("token")}
	for path, says := range map[string]string{"/large": "over the limit of 33554432 bytes", "/broken": "broke off"} {
		if err := client.Do(t.Context(), http.MethodGet, path, nil, new(any)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", path, err, says)
		}
		check(t, client.Do(t.Context(), http.MethodGet, path, nil, nil))
	}
	s := serve(t, "alerts: [{name: large, kind: slack, url: %[1]s/large}, {name: broken, kind: slack, url: %[1]s/broken}]\n", url)
	s.cli("alert", "test").Want(t, 0, "large", "broken")
}

func TestAProgramThatPrintsTooMuchIsToldTheLimit(t *testing.T) {
	t.Parallel()
	db := newService(t)
	db.set("script", `echo '{"ok":true,"accepted":true,"sessions":[]}'; head -c 1100000 /dev/zero | tr '\0' ' '; echo failed`)
	serve(t, "%s", db.target("")).cli("target", "check", "db").Want(t, 1, "over the limit of 1048576 bytes")
}
