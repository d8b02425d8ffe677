package testkit

import (
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
)

//go:embed browser.js
var steps string

// Click waits for an enabled button, link, label or summary of that text or
// aria-label, and clicks it once with the mouse. Of several, it takes the first.
func (p *Page) Click(text string) {
	p.t.Helper()
	p.retry(fmt.Sprintf("click %q", text), func() error {
		point, err := step[struct{ X, Y float64 }](p, "aim", text)
		if err != nil {
			return err
		}
		perform(p, "move the mouse", chromedp.MouseClickXY(point.X, point.Y))
		// An error here means that the click has already loaded another page, so it landed.
		if landed, err := step[bool](p, "landed"); err == nil && !landed {
			return errors.New("it moved from under the mouse")
		}
		return nil
	})
}

// Fill waits for the field of that label and replaces its value.
func (p *Page) Fill(label, value string) {
	p.t.Helper()
	p.await(fmt.Sprintf("fill %q", label), "fill", label, value)
}

// Select waits for the list of that label and chooses the option of that text.
func (p *Page) Select(label, option string) {
	p.t.Helper()
	p.await(fmt.Sprintf("select %q in %q", option, label), "select", label, option)
}

// Upload waits for the file field of that label and chooses the file at path.
func (p *Page) Upload(label, path string) {
	p.t.Helper()
	content, err := os.ReadFile(path)
	p.must("read the upload", err)
	p.await(fmt.Sprintf("upload to %q", label), "upload", label, filepath.Base(path), base64.StdEncoding.EncodeToString(content))
}

// WaitText waits until the page shows text. All white space counts as one space.
func (p *Page) WaitText(text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("wait for %q", text), "shows", text, true)
}

// WaitGone waits until the page does not show text.
func (p *Page) WaitGone(text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("wait for %q to go", text), "shows", text, false)
}

// Text returns the text that the page shows.
func (p *Page) Text() (text string) {
	p.t.Helper()
	p.retry("read the page", func() (err error) {
		text, err = step[string](p, "text")
		return err
	})
	return text
}

// Download clicks text and returns the file that the browser then saves.
func (p *Page) Download(text string) []byte {
	p.t.Helper()
	dir := p.t.TempDir()
	ctx, cancel := context.WithTimeout(p.ctx, 2*p.waitLimit)
	defer cancel()
	progress := chromedp.BrowserEvents(ctx, browser.DownloadProgress)
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior:      browser.SetDownloadBehaviorBehaviorAllowAndName,
		DownloadPath:  dir,
		EventsEnabled: new(true),
	})
	p.must("allow downloads", err)
	p.Click(text)
	for e, err := range progress {
		p.must(fmt.Sprintf("download %q", text), err)
		if e.State == browser.DownloadProgressStateCanceled {
			break
		}
		if e.State == browser.DownloadProgressStateCompleted {
			content, err := os.ReadFile(filepath.Join(dir, e.GUID))
			p.must("read the download", err)
			return content
		}
	}
	p.t.Fatalf("download %q: the browser cancelled it", text)
	return nil
}

// await repeats a step until it succeeds.
func (p *Page) await(what, name string, args ...any) {
	p.t.Helper()
	p.retry(what, func() error {
		_, err := step[chromedp.Void](p, name, args...)
		return err
	})
}

// retry calls try until it succeeds, since the page may be redrawn or replaced at any moment.
// If it never does, the test fails and shows the page's text.
func (p *Page) retry(what string, try func() error) {
	p.t.Helper()
	var err error
	if !poll(p.waitLimit, func() bool { err = try(); return err == nil }) {
		text, _ := step[string](p, "text")
		p.t.Fatalf("%s: %v\nThe page shows:\n%s", what, err, text)
	}
}

// step calls a function of browser.js.
func step[T any](p *Page, name string, args ...any) (result T, err error) {
	list, err := json.Marshal(args)
	if err != nil {
		return result, err
	}
	return attempt(p, chromedp.Evaluate[T](fmt.Sprintf("%s.%s(...%s)", steps, name, list)))
}
