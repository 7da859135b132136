package console

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// expected are refusals, the browser's advice on forms, and what a test itself tries.
var expected = regexp.MustCompile(`responded with a status of 4|^\[DOM\]|requires 'TrustedHTML'`)

// A tab is one person at a browser of their own.
type tab struct {
	t         *testing.T
	ctx       context.Context
	user      *rig.User
	downloads string
}

func newTab(t *testing.T, user *rig.User, scheme string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(weirtest.Need(t, "chromium")), chromedp.IgnoreCertErrors, chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	b := &tab{t: t, user: user, downloads: t.TempDir()}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b.ctx, cancel = chromedp.NewContext(ctx)
	b.do(chromedp.EmulateViewport(1360, 900))

	// A script's error and a breach of the content security policy both end up here.
	messages, done := chromedp.Console(b.ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && !expected.MatchString(m.Text) {
				t.Errorf("the browser says: %s (%s:%d)", m.Text, m.URL, m.Line)
			}
		}
	}()
	t.Cleanup(func() { cancel(); <-done })

	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	b.must(err)
	_, err = chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	b.must(err)
	b.do(chromedp.Navigate(user.Profile.Control))
	b.sees("Log in")
	return b
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	b.must(err)
	return value
}

func (b *tab) text() string {
	return eval[string](b, `document.querySelector("[aria-busy]") ? "" : document.body.innerText`)
}

func (b *tab) sees(parts ...string) {
	b.t.Helper()
	var text string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		text = b.text()
		missing := false
		for _, part := range parts {
			missing = missing || !strings.Contains(text, part)
		}
		if !missing {
			return
		}
	}
	b.t.Fatalf("%s does not see all of %q in:\n%s", b.user.Name, parts, text)
}

func (b *tab) seesNo(parts ...string) {
	b.t.Helper()
	page := eval[string](b, "document.body.outerHTML")
	for _, part := range parts {
		if strings.Contains(page, part) {
			b.t.Errorf("%s is shown %q in:\n%s", b.user.Name, part, b.text())
		}
	}
}

// reach presses Tab until the control whose name begins so has the focus.
func (b *tab) reach(name string) {
	b.t.Helper()
	const focused = `(e => e === document.body ? "" : e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent)(document.activeElement)`
	for range 200 {
		if strings.HasPrefix(eval[string](b, focused), name) && eval[bool](b, `document.activeElement.matches("a, button, input, select, textarea, summary")`) {
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("the keyboard does not reach %q in:\n%s", name, b.text())
}

func (b *tab) press(name string) {
	b.t.Helper()
	b.reach(name)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// fill types into a field, which Tab has selected the text of, or picks from a list.
func (b *tab) fill(name, text string) {
	b.t.Helper()
	b.reach(name)
	b.do(chromedp.KeyEvent(text))
}

func (b *tab) logIn() {
	b.t.Helper()
	b.fill("User", b.user.Name)
	b.fill("Password", b.user.Profile.Password.Reveal()+kb.Enter)
	b.sees("Log out", "Those that you may discover")
}

// open follows a link, and waits for the page with that heading.
func (b *tab) open(link string, parts ...string) {
	b.t.Helper()
	b.press(link)
	weirtest.Eventually(b.t, "the page of "+link, func() bool { return strings.HasPrefix(eval[string](b, "document.title"), link+" ·") })
	b.sees(append(parts, link)...)
}

func (b *tab) visit(address string, parts ...string) {
	b.t.Helper()
	eval[string](b, "location.hash = %q", address)
	b.sees(parts...)
}

func (b *tab) count(selector string) int {
	return eval[int](b, "document.querySelectorAll(%q).length", selector)
}

func (b *tab) export(table, file string) [][]string {
	b.t.Helper()
	b.press("Export CSV: " + table)
	var saved []byte
	weirtest.Eventually(b.t, "the download", func() bool {
		saved, _ = os.ReadFile(filepath.Join(b.downloads, file))
		return len(saved) > 0
	})
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(string(saved), "\ufeff"))).ReadAll()
	b.must(err)
	return rows
}

func (b *tab) picture(name string) {
	b.t.Helper()
	if dir := os.Getenv("WEIR_TEST_SCREENSHOTS"); dir != "" {
		eval[bool](b, "document.activeElement.blur(), scrollTo(0, 0), true")
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, b.user.Name+"-"+name+".png"), png, 0o644))
	}
}
