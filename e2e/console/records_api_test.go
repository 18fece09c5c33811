package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func TestRecordsAreFoundOnBothEngines(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(_ *testing.T, s site) {
		s.writeOddities()
		checkPagingPastTransactions(s)
		checkSearches(s)
		checkASearchGoesBackFromTheNewest(s)
		checkRefusals(s)
		checkADownloadIsNoPage(s)
		checkSearchesDrawOnTheQuota(s)
	})
}

// wantPages goes through a topic in both directions.
func wantPages(s site, topic string, want []string) {
	s.t.Helper()
	var forward, backward []string
	for page := s.ask("admin", "records?offset=0&topic="+topic); ; page = s.ask("admin", "records?topic="+topic+"&after="+page.Newer) {
		forward = append(forward, page.values()...)
		if !page.HasNewer {
			break
		}
	}
	for page := s.ask("admin", "records?topic="+topic); ; page = s.ask("admin", "records?topic="+topic+"&before="+page.Older) {
		backward = append(page.values(), backward...)
		if !page.HasOlder {
			break
		}
	}
	if !slices.Equal(forward, want) || !slices.Equal(backward, want) {
		s.t.Errorf("paging through %s gave\n%v forward, and\n%v backward; want\n%v", topic, forward, backward, want)
	}
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// checkPagingPastTransactions leaves partition 0 of "ledger" with a marker at offset 20, aborted
// records from 21 on, and an open transaction from 162 on.
func checkPagingPastTransactions(s site) {
	w, records := s.newTopic("ledger", 3), numbered("entry", 180, 3)
	s.begin("ledger", "a", records[:60]...)(kgo.TryCommit)
	s.begin("ledger", "a", numbered("aborted", 300, 3)...)(kgo.TryAbort)
	s.begin("ledger", "a") // Its producer starts only once the last one's markers are written.
	w.write(records[60:]...)
	s.begin("ledger", "b", numbered("open", 2, 1)...)
	wantPages(s, "ledger", valuesOf(records))
}

func checkSearches(s site) {
	at := func(seconds int) int64 { return epoch.Add(time.Duration(seconds) * time.Second).UnixMilli() }
	s.newTopic("late", 1).write(&kgo.Record{Key: []byte("ahead"), Timestamp: time.UnixMilli(at(99))}, &kgo.Record{Key: []byte("behind"), Timestamp: epoch})
	for query, want := range map[string]string{
		"ledger&in=key&match=is&text=key-17":                              "key-17",
		"ledger&text=ABORTED":                                             "",
		"ledger&uncommitted=1&text=aborted+299":                           "key-299",
		fmt.Sprint("ledger&from=", at(100), "&to=", at(102)):              "key-100 key-101 key-102",
		fmt.Sprint("ledger&partition=1&from=", at(174)):                   "key-175 key-178",
		fmt.Sprint("late&to=", at(1)):                                     "behind",
		"odd&in=key&match=is&text=25198593":                               "25198593",
		"odd&in=header&path=bytes&match=is&text=0xDEADBEEF":               "headers",
		"odd&in=field&path=quantity&match=is&text=21":                     "decoded",
		"odd&in=field&path=quantity&match=is&text=2":                      "",
		"odd&in=field&path=Customer.City&text=TROMS%C3%98":                "escaped",
		"odd&in=field&path=total&match=is&text=12.5":                      "escaped",
		"odd&in=field&path=items.last":                                    "long",
		"odd&in=field&path=items[1400].last&text=73709551615":             "long",
		"odd&in=field&path=items.last&match=is&text=18446744073709551614": "",
		"odd&text=troms%C3%B8":                                            "escaped",
		"odd&in=value&match=is&text=null":                                 "tombstone",
		"odd&in=value&text=00+00+00+00+63":                                "unknown",
	} {
		var keys []string
		for step := s.ask("admin", "search?topic="+query); ; step = s.ask("admin", "search?topic="+query+"&next="+step.Next) {
			for _, r := range step.Records {
				keys = append(keys, r.Key.Text)
			}
			if step.Next == "" {
				break
			}
		}
		slices.Sort(keys)
		if got := strings.Join(keys, " "); got != want {
			s.t.Errorf("a search of %s found the keys %q", query, keys)
		}
	}
}

func checkASearchGoesBackFromTheNewest(s site) {
	s.newTopic("journal", 3).write(numbered("entry", 180, 3)...)
	middle := epoch.Add(149 * time.Second).UnixMilli()
	for query, want := range map[string][]string{
		"journal&text=entry":                         valuesOf(numbered("entry", 180, 3)),
		fmt.Sprint("journal&text=entry&to=", middle): valuesOf(numbered("entry", 150, 3)),
	} {
		step := s.ask("admin", "search?topic="+query)
		found := step.values()
		// Each partition has one of the last three, and a slow step may reach only one partition.
		if len(found) == 0 || !slices.Contains(want[len(want)-3:], found[0]) {
			s.t.Errorf("a search of %s starts with %q", query, found)
		}
		for step.Next != "" {
			step = s.ask("admin", "search?topic="+query+"&next="+step.Next)
			found = append(found, step.values()...)
		}
		if !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(want))) {
			s.t.Errorf("a search of %s found %q", query, found)
		}
	}
}

func checkRefusals(s site) {
	for _, tc := range []struct {
		user, path string
		status     int
		says       string
	}{
		{"admin", "records?topic=missing", http.StatusNotFound, `There is no topic \"missing\".`},
		{"admin", "records", http.StatusBadRequest, "names no topic"},
		{"admin", "records?topic=ledger&partition=9", http.StatusNotFound, "has no partition 9. Its last is partition 2."},
		{"admin", "records?topic=ledger&partition=-1", http.StatusBadRequest, "The partition must be a whole number"},
		{"admin", "records?topic=ledger&before=x", http.StatusBadRequest, "This link is damaged"},
		{"admin", "records?topic=ledger", http.StatusOK, `"held":[{"partition":0,"from":162,"offsets":2}]`},
		{"admin", "search?topic=ledger&in=field", http.StatusBadRequest, "Name the field"},
		{"admin", "record?topic=ledger&partition=0&offset=19", http.StatusOK, `"previous":18,"next":122`},
		{"admin", "record?topic=ledger&partition=0&offset=20", http.StatusNotFound, "the marker that ends a transaction"},
		{"admin", "record?topic=ledger&partition=0&offset=21", http.StatusOK, `"transaction":"aborted"`},
		{"admin", "record?topic=ledger&partition=0&offset=163", http.StatusOK, `"transaction":"not yet known"`},
		{"admin", "record?topic=ledger&partition=0&offset=162", http.StatusOK, `"isHeld":true`},
		{"admin", "record?topic=ledger&partition=0&offset=9007199254740993", http.StatusNotFound, "no offset 9007199254740993 yet"},
		{"admin", "record?topic=odd&partition=0&offset=3", http.StatusOK, "could also be a serializer's record. It names schema 1,"},
		{"admin", "download?topic=odd&partition=0&offset=2&part=value", http.StatusOK, "\x1b[31mERROR"},
		{"admin", "download?topic=odd&partition=0&offset=0", http.StatusOK, `{"key":"bytes","value_base64":"3q2+7w=="}`},
		{"admin", "schema?name=orders-value&version=7", http.StatusNotFound, "has no version 7."},
		{"admin", "schema?name=missing", http.StatusNotFound, "There is no subject"},
		{"billing", "schemas", http.StatusOK, `"total":0`},
		{"billing", "schema?name=orders-value", http.StatusForbidden, "You may not see the subject"},
		{"billing", "search?topic=odd", http.StatusForbidden, "You may not see the topic"},
		{"billing", "download?topic=odd&partition=0&offset=0", http.StatusForbidden, "You may not see the topic"},
	} {
		if status, body := s.get(tc.user, "/console/api/"+tc.path); status != tc.status || !strings.Contains(body, tc.says) {
			s.t.Errorf("%s at %s got %d: %.400s", tc.user, tc.path, status, body)
		}
	}

	s.admin("", "acl add billing --operation describe --topic odd")
	for _, path := range []string{"records?", "search?", "record?partition=0&offset=0&", "download?partition=0&offset=0&"} {
		if status, body := s.get("billing", "/console/api/"+path+"topic=odd"); status != http.StatusForbidden || !strings.Contains(body, "may not read the records") {
			s.t.Errorf("without the right to read, %s got %d: %.400s", path, status, body)
		}
	}
}

func checkADownloadIsNoPage(s site) {
	url := "http://" + s.HTTPAddr + "/console/api/download?topic=odd&partition=0&offset=8&part=value"
	req, _ := http.NewRequestWithContext(harness.Context(s.t), http.MethodGet, url, nil)
	req.SetBasicAuth("admin", password)
	resp, err := http.DefaultClient.Do(req)
	s.check(err)
	defer resp.Body.Close()
	for name, want := range map[string]string{
		"Content-Type": "application/octet-stream", "Content-Disposition": "attachment; filename=odd-0-8-value.bin",
		"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "default-src 'none'; sandbox",
	} {
		if got := resp.Header.Get(name); got != want {
			s.t.Errorf("a download's %s is %q", name, got)
		}
	}
}

func checkSearchesDrawOnTheQuota(s site) {
	w := s.writer("clicks", kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 3 {
		w.write(&kgo.Record{Value: make([]byte, 500_000)})
	}
	s.admin("", "quota set user=analytics consumer_byte_rate=100")
	step := s.ask("analytics", "search?topic=clicks&text=absent")
	status, body := s.get("analytics", "/console/api/search?topic=clicks&text=absent&next="+step.Next)
	if step.Searched != 1 || status != http.StatusTooManyRequests {
		s.t.Errorf("after %d records, the next step got %d: %s", step.Searched, status, body)
	}
}

func TestPagingCrossesCompactionAndTheGapOfARestore(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.admin("", "topic create state --partitions 2 --config cleanup.policy=compact --config max.compaction.lag.ms=1")
	kept, overwritten := numbered("kept", 120, 2), numbered("overwritten", 2000, 2)
	for i, r := range overwritten {
		r.Key, r.Timestamp = kept[60+i%2].Key, kept[60].Timestamp
	}
	s.writer("state").write(slices.Concat(kept[:60], overwritten, kept[60:90])...)
	harness.Eventually(t, "compaction", func() bool { return len(s.ask("admin", "search?topic=state&text=overwritten").Records) == 0 })
	cursor := s.ask("admin", "records?topic=state").Newer

	s.Restore(t, s.Backup(t))
	wantPages(s, "state", valuesOf(kept[:90]))
	s.writer("state").write(kept[90:]...)
	wantPages(s, "state", valuesOf(kept))
	if tail := s.ask("admin", "tail?topic=state&after="+cursor); !slices.Equal(tail.values(), valuesOf(kept[90:])) || tail.Skipped != 0 || tail.Records[0].Offset < 1<<40 {
		t.Errorf("across the gap, the tail has %+v", tail)
	}
}

// A cluster that throttles a fetch leaves it empty, as it does one for records that are gone.
func TestAThrottledFetchSkipsNoRecords(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "slow"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	s := site{harness.Start(t, harness.Options{Args: []string{"--upstream", cluster.ListenAddrs()[0]}}), t}
	writer{s.Kafka(t, kgo.DefaultProduceTopic("slow")), s}.write(numbered("slow", 3, 1)...)
	var throttlesNext atomic.Bool
	cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		req := r.(*kmsg.FetchRequest)
		if len(req.Topics) == 0 || req.Topics[0].Topic != "slow" || !throttlesNext.Swap(false) {
			return nil, nil, false
		}
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.ThrottleMillis = 100
		return resp, nil, true
	})
	for reader, count := range map[string]func() int{
		"a search": func() int { return len(s.ask("", "search?topic=slow").Records) },
		"a native Consume": func() int {
			return len(harness.Native[*nativewire.Messages](harness.Dial(t, s.Addr), &nativewire.Consume{Topic: "slow", MaxMessages: 10}).Messages)
		},
	} {
		throttlesNext.Store(true)
		if got := count(); got != 3 || throttlesNext.Load() {
			t.Errorf("%s found %d records; the throttle is still to come: %t", reader, got, throttlesNext.Load())
		}
	}
}
