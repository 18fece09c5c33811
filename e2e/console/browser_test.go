//go:build interop

package console

import (
	"context"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/e2e/harness"
)

var screenshots = flag.String("screenshots", "", "fill the charts for a minute, and save each page in this directory")

type browser struct {
	t   *testing.T
	ctx context.Context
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

// shows waits until the page has all of the texts, and none that starts with "!".
func (b browser) shows(texts ...string) {
	b.t.Helper()
	var page string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page reads:\n%s", page)
		}
	}()
	harness.Eventually(b.t, strings.Join(texts, ", "), func() bool {
		page = result(b, chromedp.Evaluate[string](`document.body.innerText.replace(/\s+/g, " ")`))
		for _, text := range texts {
			if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(page, text) == unwanted {
				return false
			}
		}
		return true
	})
	if result(b, chromedp.Evaluate[bool](`document.title !== "Sluice" || document.querySelector("main img") !== null`)) {
		b.t.Fatal("a user's text became markup")
	}
}

func (b browser) click(text string) {
	b.t.Helper()
	// Tables redraw themselves, so the element is found and clicked in one step.
	b.run(chromedp.Evaluate[chromedp.Void](`[...document.querySelectorAll("a, button")].find((e) => e.innerText === "` + text + `").click()`))
}

func (b browser) photograph(name string) {
	if *screenshots != "" {
		png := result(b, chromedp.FullScreenshot(100))
		if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}

func startBrowser(t *testing.T) browser {
	// The browser resolves no name, so it can reach nothing but the server.
	ctx, cancel := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox,
		chromedp.WSURLReadTimeout(harness.Patience), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, 5*time.Minute)
	// The browser reports exceptions here, and any attempt to load from elsewhere.
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	t.Cleanup(cancel)
	watching.Go(func() {
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Type == "error") {
				t.Errorf("the browser logged: %v", m)
			}
		}
	})
	return browser{t, ctx}
}

func TestTheBucketInChromium(t *testing.T) {
	s := startWithBucket(t)
	b := startBrowser(t)
	b.run(chromedp.EmulateViewport(1280, 720), chromedp.Navigate("http://"+s.HTTPAddr+"/console/"))
	b.shows("s3://sluice/<b>prod "+s.Addr+" Shipping None", "PUT requests")
	b.photograph("bucket")
}

func TestATenantsConsoleInChromium(t *testing.T) {
	s := startSite(t)
	s.admin("", "tenant set acme --quota producer_byte_rate=1MiB")
	s.admin("", "user set alice --tenant acme --owner")
	b, home := startBrowser(t), url.URL{Scheme: "http", User: url.UserPassword("alice", password), Host: s.HTTPAddr, Path: "/console/"}
	b.run(chromedp.EmulateViewport(1280, 720), chromedp.Navigate(home.String()))
	b.shows("Received", "Records")
	s.try("alice", "", "topic", "create", "invoices")
	s.try("alice", "the first invoice", "produce", "invoices")
	b.shows("Records", "tenant:acme producer_byte_rate", "!latency", "!NaN")
	b.photograph("tenant")
	b.click("Topics")
	b.shows("invoices", "!orders", "!acme.")
	b.click("invoices")
	b.shows("the first invoice")
}

func TestConsoleInChromium(t *testing.T) {
	s := startSite(t)
	s.startTraffic()
	b, home := startBrowser(t), url.URL{Scheme: "http", User: url.UserPassword("admin", password), Host: s.HTTPAddr, Path: "/console/"}
	b.run(chromedp.EmulateViewport(1280, 720), chromedp.Navigate(home.String()))

	b.shows("Sync latency", "!Median –", "!Kafka 0 B/s Native 0 B/s", "200 KiB/s", "Throttled", "150 KiB/s")
	if *screenshots != "" {
		time.Sleep(time.Minute)
	}
	b.photograph("overview")

	b.click("Topics")
	b.shows("orders 1 4")
	b.click("orders")
	b.shows(`"id": 9007199254740993`, "source: web", `schema 1 { "quantity": 21 }`, markup+": "+markup, "hex deadbeef")
	b.photograph("records")
	b.run(chromedp.SendKeys(`[name=offset]`, "2\r"))
	b.shows(markup, "!second")
	b.run(chromedp.SetValue(`[name=time]`, time.Now().UTC().Add(10*time.Minute).Format("2006-01-02T15:04")))
	b.click("Go")
	b.shows("deadbeef", "!<img")
	b.click("Next page")
	b.shows("No records")
	b.click("Tail")
	b.shows("first")
	s.admin("just arrived", "produce orders")
	b.shows("just arrived")

	s.admin("", "group reset packers --share --topic orders --to end")
	b.click("Groups")
	b.shows("packers Empty 0 0 Share group")
	b.click("packers")
	b.shows("Share group", "Start", "orders 0")
	b.click("Groups")
	b.shows(markup+" Empty 0 4 Consumer group", "analytics Stable 1")
	b.click("analytics")
	b.shows("Members (Stable)", markup, "clicks 0")
	b.photograph("group")
	b.click("Clients")
	b.shows("Kafka analytics "+markup, "Native billing invoicer")
	b.photograph("clients")
	b.click("Quotas")
	b.shows("analytics producer_byte_rate", "Throttled")
}
