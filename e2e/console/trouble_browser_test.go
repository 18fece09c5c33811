//go:build interop

package console

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func TestTheTailOutlastsTroubleInBrowser(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s site) {
		say := func(text string) { s.admin(text, "produce clicks") }
		b := s.browse("analytics")
		b.open("topic?name=clicks&tail=1")
		b.shows("Live")
		say("before")
		b.shows("before")

		s.Kill()
		b.shows("The server cannot be reached.", "before", "!Live")
		b.photograph("outage")
		s.check(s.Resume())
		say("after the restart")
		b.shows("after the restart", "2 new records", "!cannot be reached")

		s.check(s.Process().Signal(syscall.SIGSTOP))
		t.Cleanup(func() { _ = s.Process().Signal(syscall.SIGCONT) })
		b.shows("The server is not answering. What you see is from")
		s.check(s.Process().Signal(syscall.SIGCONT))
		say("after the thaw")
		b.shows("after the thaw", "!not answering")

		s.admin("", "quota set user=analytics consumer_byte_rate=10")
		say(strings.Repeat("large ", 2000))
		b.shows("Over the quota consumer_byte_rate", "!Live")
		say("while refused")
		s.admin("", "quota delete user=analytics consumer_byte_rate")
		b.shows("while refused", "5 new records", "Live")

		s.admin("", "topic delete clicks")
		b.shows(`There is no topic "clicks".`, "!while refused")
		s.admin("", "topic create clicks")
		say("in the new topic")
		b.shows("in the new topic", "!There is no topic")
	})
}

func TestASearchIsPacedAndStoppedInBrowser(t *testing.T) {
	onBothEngines(t, func(_ *testing.T, s site) {
		w := s.writer("clicks", kgo.ProducerBatchCompression(kgo.NoCompression()))
		w.write(&kgo.Record{Value: []byte("the needle")})
		for range 4 {
			w.write(&kgo.Record{Value: []byte(strings.Repeat("hay ", 100_000))})
		}
		s.admin("", "quota set user=analytics consumer_byte_rate=10KiB")
		b := s.browse("analytics")
		b.open("topic?name=clicks&tab=search&text=needle")
		b.shows("20% Searching: 0 matches in 1 record", "Over the quota consumer_byte_rate")
		b.click("Stop")
		b.shows("Stopped: 0 matches")
		s.admin("", "quota delete user=analytics consumer_byte_rate")
		b.click("Search on")
		b.shows("100% Done: 1 match in 5 records", "the needle")
	})
}

func TestALongListKeepsItsPlaceInBrowser(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s site) {
		var names []string
		for i := range 1100 {
			names = append(names, fmt.Sprintf("topic-%04d", i+1))
		}
		created, err := kadm.NewClient(s.kafkaAs("admin")).CreateTopics(harness.Context(t), 1, 1, nil, names...)
		if err != nil || created.Error() != nil {
			t.Fatal(err, created.Error())
		}
		b := s.browse("admin")
		b.open("topics")
		b.shows("1–50 of 1,103 topics")
		b.click("Last")
		b.shows("topic-1100")
		b.click("Previous")
		b.shows("1,051–1,100")
		b.click("Previous")
		b.shows("1,001–1,050", "topic-1001")
		b.reload()
		b.shows("topic-1001")
		b.fill("filter", "C-100")
		b.shows("10 topics", "topic-1001", "!topic-1010")

		b.press("\t\t")
		b.holds(`document.activeElement.innerText === "topic-1001"`)
		b.run(chromedp.Evaluate[chromedp.Void](`getSelection().selectAllChildren(document.activeElement)`))
		s.admin("", "topic create a-topic-100")
		s.admin("hello", "produce topic-1001")
		b.shows("a-topic-100", "topic-1001 1 1")
		b.holds(`document.activeElement.innerText === "topic-1001" && String(getSelection()) === "topic-1001"`)
		b.press("\r")
		b.shows("hello")
		b.back()
		b.shows("11 topics")
	})
}
