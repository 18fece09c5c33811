package torture

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// commitForGroups has each group commit offset 0 of a topic's first partitions.
func (v *victim) commitForGroups(groups int, name func(int) string, topic string, partitions int32) {
	const clients = 16
	var committing sync.WaitGroup
	for client := range clients {
		c := harness.Dial(v.t, v.Addr)
		committing.Go(func() {
			for i := client; i < groups; i += clients {
				// Some clients commit their member id with every offset.
				memberID := fmt.Sprintf("kgo-%036d", i)
				req := &kmsg.OffsetCommitRequest{Version: 8, Group: name(i), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic}}}
				for p := range partitions {
					req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Metadata: &memberID})
				}
				if code := c.Kafka(req).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode; code != 0 {
					v.t.Errorf("group %d: %v", i, kerr.ErrorForCode(code))
					return
				}
			}
		})
	}
	committing.Wait()
}

// checkGroupsAreListed asks the command line, the console and the metrics for groups that are each one record behind.
func (v *victim) checkGroupsAreListed(groups int) {
	v.t.Helper()
	v.checkMemory()
	harness.Eventually(v.t, "the lag of 1,000 groups", func() bool {
		behind := 0
		for series, lag := range v.Metrics(v.t) {
			if strings.HasPrefix(series, "sluice_group_lag") && lag == 1 {
				behind++
			}
		}
		return behind == min(groups, 1000)
	})
	v.checkMemory()
	listed := harness.Run(v.t, v.Command(v.t, nil, "group", "list", "--json"), "")
	if got := strings.Count(listed.Stdout, `"lag":1,`); got != groups {
		v.t.Errorf("group list shows %d of %d groups: %s", got, groups, listed.Stderr)
	}
	status, page := v.Get(v.t, "/console/api/groups")
	if got := strings.Count(page, `"lag":1,`); got != min(groups, 50) || !strings.Contains(page, fmt.Sprintf(`"total":%d,`, groups)) {
		v.t.Errorf("the console shows %d of %d groups, with status %d: %.200s", got, groups, status, page)
	}
}

func TestManyGroupsWithManyOffsets(t *testing.T) {
	v, groups := startVictim(t), sized(300, 10_000)
	v.CreateTopic(t, "wide", 100)
	produce(harness.Dial(t, v.Addr), produceRequest("wide", -1, batchOf(1)))
	name := func(i int) string { return fmt.Sprint("billing-service-", i) }
	v.commitForGroups(groups, name, "wide", 100)
	v.checkMemory()
	v.Crash(t)
	v.commitForGroups(groups, name, "wide", 100) // At full size, this takes a checkpoint.
	v.checkMemory()
	v.Restart(t)
	v.checkGroupsAreListed(groups)
	v.servesOthers()
}

func TestAllGroupsCanBeListed(t *testing.T) {
	// At either size, their names do not fit in one request.
	v, groups, padding := startVictim(t), sized(1100, 100_000), strings.Repeat("g", sized(4000, 40))
	v.CreateTopic(t, "t", 1)
	produce(harness.Dial(t, v.Addr), produceRequest("t", -1, batchOf(1)))
	v.commitForGroups(groups, func(i int) string { return fmt.Sprint(i, padding) }, "t", 1)
	v.checkGroupsAreListed(groups)
}

func TestAllTopicsCanBeListed(t *testing.T) {
	v, names := startVictim(t), make([]string, sized(4500, 99_990))
	for i := range names {
		names[i] = fmt.Sprint(i, strings.Repeat("t", sized(240, 40)))
	}
	admin := kadm.NewClient(v.Kafka(t))
	for some := range slices.Chunk(names, 2000) {
		created, err := admin.CreateTopics(harness.Context(t), 1, 1, nil, some...)
		must(t, err)
		must(t, created.Error())
	}
	listed := harness.Run(t, v.Command(t, nil, "topic", "list", "--json"), "")
	if got := strings.Count(listed.Stdout, `ttt"`); got != len(names) {
		t.Errorf("topic list shows %d of %d topics: %s", got, len(names), listed.Stderr)
	}
	status, page := v.Get(t, "/console/api/topics?filter=ttt&page=1000000")
	if !strings.Contains(page, `ttt","partitions":1,`) || !strings.Contains(page, fmt.Sprintf(`"total":%d,`, len(names))) {
		t.Errorf("the console's last page of %d topics has the status %d: %.200s", len(names), status, page)
	}
	if _, scraped := v.Get(t, "/metrics"); strings.Count(scraped, "\nsluice_topic_stored_bytes") != 1000 {
		t.Error("the metrics do not have the sizes of just 1,000 topics")
	}
}

func TestManyHTTPClients(t *testing.T) {
	// This leaves descriptors for all the HTTP clients under a hard limit of 16,384.
	v := startVictim(t, "env", "SLUICE_LIMITS_MAX_CONNECTIONS=1000")
	schema, err := json.Marshal(map[string]string{"schemaType": "JSON", "schema": `{"title":"` + strings.Repeat("x", sized(20, 100)<<10) + `"}`})
	must(t, err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	ask := func(method, path, body string) {
		req, _ := http.NewRequestWithContext(t.Context(), method, "http://"+v.HTTPAddr+path, strings.NewReader(body))
		resp, err := client.Do(req)
		if err != nil {
			t.Errorf("%s %s: %v", method, path, err)
			return
		}
		defer resp.Body.Close()
		if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
			t.Errorf("%s %s: status %d, error %v", method, path, resp.StatusCode, err)
		}
	}
	ask(http.MethodPost, "/subjects/s/versions", string(schema))
	var clients sync.WaitGroup
	for i := range sized(500, 4000) {
		if i%20 == 0 {
			clients.Go(func() { ask(http.MethodPost, "/subjects/s/versions", string(schema)) })
		} else {
			clients.Go(func() { ask(http.MethodGet, "/schemas/ids/1", "") })
		}
	}
	if status, _ := v.Get(t, "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz answered %d", status)
	}
	v.servesOthers()
	clients.Wait()
}

func TestLargeRecordsThatCompressWell(t *testing.T) {
	v := startVictim(t)
	now, value := time.Now().UnixMilli(), make([]byte, sized(65, 200)<<20)
	plain := kafkawire.BuildBatch(nil, kafkawire.NoProducer,
		kafkawire.Record{Timestamp: now, Key: []byte("replaced"), Value: []byte("v")},
		kafkawire.Record{Timestamp: now, Key: []byte("large"), Value: value},
		kafkawire.Record{Timestamp: now + 1, Key: []byte("replaced"), Value: []byte("v")})
	var batches []kafkawire.Batch
	for codec := kafkawire.Gzip; codec <= kafkawire.Zstd; codec++ {
		batches = append(batches, compressed(t, plain, codec))
	}
	zstd := batches[len(batches)-1]
	v.CreateTopic(t, "as-sent", 1, "max.message.bytes", "20000000")
	v.sideBySide(sized(1, 8), func(c *harness.Conn) {
		if codes := produce(c, produceRequest("as-sent", -1, batches...)); codes[0] != len(batches) {
			t.Errorf("the batches got the codes %v", codes)
		}
	})
	admin, c := kadm.NewClient(v.Kafka(t)), harness.Dial(t, v.Addr)
	if found, err := admin.ListOffsetsAfterMilli(harness.Context(t), now+1, "as-sent"); err != nil || found["as-sent"][0].Offset != 2 {
		t.Errorf("a search by time found %v, error %v", found, err)
	}
	if status, page := v.Get(t, "/console/api/records?topic=as-sent&partition=0&offset=0"); !strings.Contains(page, "decompresses to more than") {
		t.Errorf("a native reader was told %d: %.300s", status, page)
	}

	v.CreateTopic(t, "plain", 1, "compression.type", "uncompressed")
	if codes := produce(c, produceRequest("plain", -1, zstd)); codes[kerr.MessageTooLarge.Code] != 1 {
		t.Errorf("a batch that the topic would store uncompressed got the codes %v", codes)
	}

	v.CreateTopic(t, "compacted", 1, "compression.type", "lz4", "cleanup.policy", "compact", "max.compaction.lag.ms", "1")
	if codes := produce(c, produceRequest("compacted", -1, zstd)); codes[0] != 1 {
		t.Fatalf("a batch that the topic recompresses got the codes %v", codes)
	}
	var left kafkawire.Batch
	harness.Eventually(t, "compaction", func() bool {
		left = c.Kafka(fetchRequest("compacted", 0)).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
		return left.RecordCount() == 2
	})
	var sizes []int
	must(t, left.Scan(len(plain), func(r kafkawire.Record) bool {
		sizes = append(sizes, len(r.Value))
		return true
	}))
	if !slices.Equal(sizes, []int{len(value), 1}) || left.Codec() != kafkawire.LZ4 {
		t.Errorf("compaction left values of %v bytes in %v", sizes, left.Codec())
	}
}

func TestNativeReadersOfLargeBatches(t *testing.T) {
	v, large := startVictim(t), make([]byte, sized(5, 40)<<20)
	c := harness.Dial(t, v.Addr)
	for topic, r := range map[string]kafkawire.Record{
		"value":   {Timestamp: -1, Value: large},
		"headers": {Timestamp: -1, Value: []byte("v"), Headers: []kafkawire.RecordHeader{{Key: "h", Value: large}}},
	} {
		v.CreateTopic(t, topic, 1)
		batch := compressed(t, kafkawire.BuildBatch(nil, kafkawire.NoProducer, r), kafkawire.Zstd)
		if codes := produce(c, produceRequest(topic, -1, slices.Repeat([]kafkawire.Batch{batch}, 3)...)); codes[0] != 3 {
			t.Fatalf("the batches got the codes %v", codes)
		}
	}
	v.sideBySide(sized(3, 16), func(c *harness.Conn) {
		for topic, size := range map[string]int{"value": len(large), "headers": 1} {
			got := harness.Native[*nativewire.Messages](c, &nativewire.Consume{Topic: topic, MaxMessages: 100}).Messages
			if len(got) != 1 || len(got[0].Value) != size {
				t.Errorf("%s: one response holds %d large batches", topic, len(got))
			}
		}
	})
}
