//go:build interop

package console

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func TestRecordsInChromium(t *testing.T) {
	onBothEngines(t, func(_ *testing.T, s site) {
		s.writeOddities()
		s.newTopic("many", 6).write(numbered("n", 130, 6)...)
		b := s.browse("admin")
		checkPaging(b)
		checkOddities(b)
		checkOneRecord(b)
		checkSearching(b)
		checkMissingThings(b)
		checkSchemas(s, b)
		checkTailing(s, b)
	})
}

func checkPaging(b browser) {
	b.open("topics")
	b.shows("many 6 130")
	b.photograph("topics")
	b.click("many")
	b.shows("<n 129>", "<n 80>", "!<n 79>")
	b.click("Older")
	b.shows("<n 79>", "<n 30>", "!<n 80>", "!<n 29>")
	b.holds(`document.activeElement.innerText === "Older"`)
	b.click("Older")
	b.shows("<n 29>", "<n 0>", "!<n 30>")
	b.reload()
	b.shows("<n 29>", "<n 0>", "!<n 30>")
	b.back()
	b.shows("<n 79>", "<n 30>", "!<n 29>")

	b.run(chromedp.Evaluate[chromedp.Void](`scrollTo(0, 700); document.querySelectorAll(".offset a")[25].click()`))
	b.shows("Download record", "<n 54>")
	b.back()
	b.holds(`scrollY === 700`)
	b.click("Newer")
	b.shows("<n 129>", "<n 80>", "!<n 79>")

	b.fill("start", "time")
	b.fill("time", epoch.Add(100*time.Second).Format("2006-01-02T15:04:05"))
	b.click("Show")
	b.shows("Oldest first", "<n 100>", "!<n 99>")
	b.fill("partition", "2")
	b.shows("<n 104>", "!<n 100>")
	b.fill("start", "offset")
	b.fill("offset", "20")
	b.press("\r")
	b.shows("<n 122>", "<n 128>", "!<n 116>")
	b.click("Partitions")
	b.shows("Partition 5 Available 0 21 21")
	b.photograph("partitions")
}

func checkOddities(b browser) {
	b.open("topic?name=odd")
	b.shows("bytes hex de ad be ef", "word deadbeef", "cut: 19.5 KiB in all", "ERROR the disk is full", "int64 25198593", "int64 9007199254740993",
		"It names schema 99, which is not in the registry.", "cannot be decoded with AVRO schema 1", `Avro v1 {"quantity": 21}`, "<script>", "!8192")
	b.holds(`[...document.querySelectorAll(".headers .badge")].map((e) => e.innerText).join() === "hex,null,empty,cut: 19.5 KiB in all"`)
	b.photograph("records")
	b.resize(narrow)
	b.holds(`[...document.querySelectorAll("td.content")].every((e) => e.offsetWidth > 320 && e.getBoundingClientRect().right <= innerWidth)`)
	b.resize(wide)
	b.click("Show 11 KiB")
	b.shows(`"last": 18446744073709551615 } ] }`)
}

func checkOneRecord(b browser) {
	b.open("record?topic=odd&partition=0&offset=0")
	b.shows("with headers", "hhhend 19.5 KiB", "!cut")
	b.photograph("record-headers")
	b.click("Next")
	b.shows(`"last": 18446744073709551615`)
	b.open("record?topic=odd&partition=0&offset=2&value=raw")
	b.shows(`\x1b[31mERROR`)

	b.open("record?topic=odd&partition=0&offset=6")
	b.shows(`{ "quantity": 21 }`)
	b.photograph("record")
	b.holds(`document.querySelector("#value .switch").lastChild.click() ?? true`)
	b.shows("00 00 00 00 01 2a")
	b.reload()
	b.shows("00 00 00 00 01 2a")
	if saved := b.download("Download value", "odd-0-6-value.bin"); saved != string(framed(1, 2*21)) {
		b.t.Errorf("the download holds %q", saved)
	}
	b.click("Avro v1")
	b.shows("orders-value", `"name": "quantity"`)
}

// download clicks a button, and returns the file that it saves.
func (b browser) download(button, name string) string {
	dir := b.t.TempDir()
	allow := cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir, BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID}
	if _, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, allow); err != nil {
		b.t.Fatal(err)
	}
	b.click(button)
	var saved []byte
	harness.Eventually(b.t, "the download", func() bool {
		saved, _ = os.ReadFile(filepath.Join(dir, name))
		return len(saved) > 0
	})
	return string(saved)
}

func checkSearching(b browser) {
	b.open("topic?name=odd&tab=search")
	b.fill("in", "field")
	b.fill("path", "quantity")
	b.fill("text", "21")
	b.press("\r")
	b.shows("Done: 1 match in 10 records", "2 records could not be decoded", `{"quantity": 21}`)
	b.photograph("search")
	b.click("6")
	b.shows("Download record")
	b.back()
	b.shows("Done: 1 match", `{"quantity": 21}`)
	b.fill("in", "header")
	b.fill("path", "word")
	b.fill("text", "dead")
	b.press("\r")
	b.shows("Done: 1 match", "with headers")

	b.open("topic?name=many&tab=search")
	b.fill("from", epoch.Add(10*time.Second).Format("2006-01-02T15:04:05"))
	b.fill("to", epoch.Add(19*time.Second).Format("2006-01-02T15:04:05"))
	b.fill("text", "KEY-1")
	b.press("\r")
	b.shows("Done: 10 matches", "<n 10>", "<n 19>")
	b.holds(`document.querySelector("td.content").innerText.includes("<n 19>")`)
	b.reload()
	b.shows("Done: 10 matches")
}

func checkMissingThings(b browser) {
	b.open("topics?name=many") // The first release's links had this form.
	b.shows("<n 129>")
	b.fill("partition", "9")
	b.shows(`The topic "many" has no partition 9. Its last is partition 5.`, "!<n ")
	b.photograph("missing-partition")
	b.open("topic?name=missing")
	b.shows(`There is no topic "missing".`, "!Start at", "!UNKNOWN")
	b.open("record?topic=many&partition=0&offset=500")
	b.shows("Partition 0 has no offset 500 yet.")
	b.open("nowhere")
	b.shows("No such page")
}

func checkSchemas(s site, b browser) {
	s.admin(`{"type": "record", "name": "Order", "fields": [{"name": "quantity", "type": "int"}, {"name": "serial", "type": "long", "default": 9007199254740993}]}`,
		"schema register orders-value - --type avro")
	b.click("Schemas")
	b.shows("orders-value Avro 2 2")
	b.photograph("schemas")
	b.click("orders-value")
	b.shows("BACKWARD", `"default": 9007199254740993`)
	b.photograph("schema")
	b.click("What changed")
	b.shows("From version 1 to version 2: 5 lines added, and 0 lines removed.")
	b.photograph("schema-difference")
	b.fill("against", "")
	b.fill("version", "1")
	b.shows("quantity", "!serial")
	b.back()
	b.shows("serial")
}

func checkTailing(s site, b browser) {
	w := s.newTopic("live", 6)
	b.open("topic?name=live")
	b.shows("There are no records yet.")
	s.begin("live", "t", numbered("early", 3, 3)...)(kgo.TryCommit)
	b.shows("<early")
	harness.Eventually(s.t, "all markers", func() bool { return len(s.ask("admin", "records?topic=live").Records) == 3 })
	b.click("Show")
	b.shows("<early 0>", "<early 1>", "<early 2>")
	b.click("Tail")
	b.shows("Waiting for new records", "<early 2>")
	w.write(numbered("burst", 120, 6)...)
	b.shows("120 new records shown.", "<burst 0>", "<burst 119>")

	// One transaction makes them all appear between two looks.
	end := s.begin("live", "t", numbered("flood", 1000, 1)...)
	b.shows("An open transaction holds back up to 1,000 records in partition 0, from offset 22 on.", "!<flood")
	end(kgo.TryCommit)
	b.shows("320 new records shown, and 800 records skipped.", "800 records skipped here", "<flood 999>", "!An open transaction")
}
