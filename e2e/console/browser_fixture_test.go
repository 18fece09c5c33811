//go:build interop

package console

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/e2e/harness"
)

var screenshots = flag.String("screenshots", "", "save each page in this directory, light and dark, wide and narrow")

const wide, narrow, tall = 1280, 390, 800

// chromium is started once for all tests. It resolves no name, so it can reach nothing but the servers.
var chromium = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx) // It ends with the allocator.
	afterTests = stop
	return ctx, chromedp.Do(ctx)
})

// browser is a window with cookies of its own.
type browser struct {
	t      *testing.T
	ctx    context.Context
	server *harness.Server
}

// browse opens the console as a user.
func (s site) browse(user string) browser {
	b := openBrowser(s.t, s.Server)
	b.logIn(user)
	return b
}

// logIn fills in the login page, at whatever URL the browser is, and waits for the page behind it.
func (b browser) logIn(user string) {
	b.t.Helper()
	if !result(b, chromedp.Evaluate[bool](`location.pathname === "/console/"`)) {
		b.open("")
	}
	b.fill("user", user)
	b.fill("password", password)
	b.click("Log in")
	b.shows("Log out")
}

// openBrowser fails the test if a page throws, or tries to load something from elsewhere.
func openBrowser(t *testing.T, server *harness.Server) browser {
	shared, err := chromium()
	if err != nil {
		t.Fatal(err)
	}
	ctx, closeWindow := chromedp.NewContext(shared, chromedp.WithNewBrowserContext())
	t.Cleanup(closeWindow)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	t.Cleanup(cancel)
	watching.Go(func() {
		for m, err := range messages {
			// Refusals and outages are logged too, and the tests cause them on purpose.
			isRefusal := strings.Contains(m.Text, "Failed to load resource") && strings.Contains(m.URL, "/api/")
			if err == nil && (m.IsException() || m.Type == "error" && !isRefusal) {
				t.Errorf("the browser logged: %v", m)
			}
		}
	})
	b := browser{t, ctx, server}
	b.resize(wide)
	return b
}

func (b browser) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func result[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// open goes to a view, such as "topic?name=orders".
func (b browser) open(view string) {
	b.t.Helper()
	if !result(b, chromedp.Evaluate[bool](`location.pathname === "/console/"`)) {
		b.run(chromedp.Navigate("http://" + b.server.HTTPAddr + "/console/#/" + view))
		return
	}
	// The view is drawn by the time that this returns, even if the URL is the present one.
	b.run(chromedp.Evaluate[chromedp.Void](`history.pushState(null, "", new URL(` + quote("#/"+view) + `, document.URL)); dispatchEvent(new Event("hashchange"))`))
}

func (b browser) reload()           { b.run(chromedp.Reload()) }
func (b browser) back()             { b.run(chromedp.Evaluate[chromedp.Void](`history.back()`)) }
func (b browser) press(keys string) { b.run(chromedp.KeyEvent(keys)) }
func (b browser) resize(width int)  { b.run(chromedp.EmulateViewport(int64(width), tall)) }

func (b browser) text() string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText.replace(/\s+/g, " ")`)) // It fails during a reload.
	return text
}

// await shows the page if done never holds.
func (b browser) await(what string, done func() bool) {
	b.t.Helper()
	succeeded := false
	defer func() {
		if !succeeded {
			b.t.Logf("the page reads:\n%.5000s", b.text())
		}
	}()
	harness.Eventually(b.t, what, done)
	succeeded = true
}

// shows waits until the page has all of the texts, and none that starts with "!".
func (b browser) shows(texts ...string) {
	b.t.Helper()
	b.await(strings.Join(texts, ", "), func() bool {
		page := b.text()
		for _, text := range texts {
			if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(page, text) == unwanted {
				return false
			}
		}
		return true
	})
	b.holds(`document.title !== "ran" && !document.querySelector("img[onerror]") /* A user's text has not become markup. */`)
}

// holds waits until a JavaScript expression is true.
func (b browser) holds(expression string) {
	b.t.Helper()
	b.await(expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`Boolean(`+expression+`)`)) // It fails during a reload.
		return holds
	})
}

// within is where a reader can act: the dialog that was opened last, or else the page.
const within = `([...document.querySelectorAll("dialog[open]")].at(-1) ?? document)`

// click waits for a link or button with that text, and clicks the first.
func (b browser) click(text string) {
	b.t.Helper()
	b.holds(`[...` + within + `.querySelectorAll("a, button, summary")]
		.filter((e) => e.innerText.trim() === ` + quote(text) + ` && e.checkVisibility() && !e.disabled && e.ariaDisabled !== "true")
		.some((e) => (e.focus(), e.click(), true))`)
}

// fill waits for the input or select of that name, and gives it the focus and a value.
func (b browser) fill(name, value string) {
	b.t.Helper()
	b.holds(`[...` + within + `.querySelectorAll("[name=` + name + `]")].filter((e) => e.checkVisibility()).some((e) => {
		e.focus();
		e.value = ` + quote(value) + `;
		return ["input", "change"].every((type) => e.dispatchEvent(new Event(type, { bubbles: true })));
	})`)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// photograph checks that the page fits a narrow window, and saves it if pictures are wanted.
func (b browser) photograph(name string) {
	b.t.Helper()
	b.resize(narrow)
	b.holds(`document.documentElement.scrollWidth <= innerWidth`)
	b.save(name + "-narrow")
	b.resize(wide)
	b.save(name + "-wide")
}

func (b browser) save(name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			b.t.Fatal(err)
		}
		png := result(b, chromedp.FullScreenshot(100))
		if err := os.MkdirAll(*screenshots, 0o755); err != nil {
			b.t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), png, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
