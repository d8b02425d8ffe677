package testkit

import (
	"bytes"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// site serves testdata/site at localhost, with a self-signed certificate and a strict policy.
func site(t *testing.T) string {
	files := http.FileServer(http.Dir("testdata/site"))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy",
			"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; require-trusted-types-for 'script'")
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}

func TestBrowserDrivesAPageThatRedraws(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DUNGEONQ_SCREENSHOTS", dir)
	notes := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(notes, []byte("naïve"), 0o600); err != nil {
		t.Fatal(err)
	}
	url := site(t)
	p := Browser(t)
	p.VirtualPasskey()
	p.Open(url)
	p.Fill("Name", `"<b>`)
	p.WaitGone("Loading")
	p.Select("Colour", "Green")
	p.Upload("Notes", notes)
	p.WaitText("notes=")
	p.Click("Agree")
	p.Click("Count")
	p.Click("Erase")
	p.Click("Add a passkey")
	p.WaitText("passkey=")
	const want = `name="<b>; colour=g; notes=notes.txt:naïve; agree=on; count=true; erased=true; passkey=public-key;`
	if got := p.Text(); !strings.Contains(got, want) {
		t.Errorf("the page shows:\n%s\nwant: %s", got, want)
	}
	p.Accessible()

	p.Click("More")
	for range 2 {
		if got := p.Download("Save"); !bytes.HasPrefix(got, []byte(":root {")) {
			t.Errorf("downloaded %q", got)
		}
	}

	p.Size(400, 600)
	p.Dark(true)
	var seen struct{ Dark bool }
	p.Eval(`Promise.resolve({dark: matchMedia("(prefers-color-scheme: dark)").matches})`, &seen)
	if !seen.Dark {
		t.Error("the page is not dark")
	}
	p.Screenshot("narrow")
	shot, _ := os.ReadFile(filepath.Join(dir, "narrow.png"))
	if size, err := png.DecodeConfig(bytes.NewReader(shot)); err != nil || size.Width != 400 || size.Height < 1000 {
		t.Errorf("the screenshot is %d by %d (%v), want the whole page at 400 wide", size.Width, size.Height, err)
	}

	p.Click("Leave")
	p.WaitText("Faulty page")
}

func TestBrowserFailsTheTestOfAFaultyPage(t *testing.T) {
	Need(t, "chromium")
	Node(t) // axe-core comes with the npm packages.
	url := site(t)
	got := outcomeOf(t, func(t testing.TB) {
		p := Browser(t)
		p.Open(url + "/faulty.html")
		p.Accessible()
		p.Eval(`document.body.setAttribute("style", "color: red")`, nil)
		p.Eval(`new Promise(done => { setTimeout(() => { throw new Error("boom") }); setTimeout(done) })`, nil)
		p.Open(url)
		p.WaitText("Never")
		p.waitLimit = time.Millisecond
		p.Click("Never")
	})
	for _, want := range []string{"not accessible: label", "Content Security Policy", "boom", `click "Never"`, "disabled or covered"} {
		if !strings.Contains(got, want) {
			t.Errorf("no failure names %q:\n%s", want, got)
		}
	}
}
