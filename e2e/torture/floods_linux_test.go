package torture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// sideBySide runs clients at once, each on a connection of its own, while the bystander works.
func (v *victim) sideBySide(clients int, run func(c *harness.Conn)) {
	var running sync.WaitGroup
	defer running.Wait()
	for range clients {
		c := harness.Dial(v.t, v.Addr)
		running.Go(func() { run(c) })
	}
	v.servesOthers()
}

func TestUnacknowledgedFlood(t *testing.T) {
	const clients, burst = 8, 512
	v, bursts := startVictim(t), sized(2, 64)
	v.CreateTopic(t, "flood", 1)
	frames := bytes.Repeat(harness.KafkaFrame(produceRequest("flood", 0, batchOf(4<<10)), 1), burst)
	v.sideBySide(clients, func(c *harness.Conn) {
		for range bursts {
			c.Send(frames)
		}
		c.Kafka(&kmsg.MetadataRequest{Version: 9})
	})
	req := fetchRequest("flood", 0)
	req.MaxBytes = 1
	if end := harness.Dial(t, v.Addr).Kafka(req).(*kmsg.FetchResponse).Topics[0].Partitions[0].HighWatermark; end != int64(clients*burst*bursts) {
		t.Errorf("%d of %d records are stored", end, clients*burst*bursts)
	}
}

func TestLargestRequests(t *testing.T) {
	v := startVictim(t)
	v.CreateTopic(t, "large", 1)
	req := produceRequest("large", -1, slices.Repeat([]kafkawire.Batch{batchOf(100 << 10)}, sized(50, 1000))...)
	frame := harness.KafkaFrame(req, 1)
	// Those that wait for memory may be closed, but someone always gets through.
	var answered atomic.Bool
	v.sideBySide(4, func(c *harness.Conn) {
		if _, err := c.Write(frame); err == nil {
			if _, err := c.Read(make([]byte, 1)); err == nil {
				answered.Store(true)
			}
		}
	})
	if !answered.Load() {
		t.Error("no request was answered")
	}
}

func compressed(t *testing.T, b kafkawire.Batch, codec kafkawire.Codec) kafkawire.Batch {
	b, err := b.Recompress(codec, len(b))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestBatchesThatDecompressEnormously(t *testing.T) {
	v := startVictim(t)
	v.CreateTopic(t, "plain", 1, "compression.type", "uncompressed")
	tooLarge := kerr.MessageTooLarge.Code
	// A zstd stream may be any number of frames. This one is a record of 1.5 GiB.
	bomb := compressed(t, batchOf(0), kafkawire.Zstd)[:kafkawire.BatchHeaderBytes]
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	bomb = encoder.EncodeAll(binary.AppendVarint(nil, 1536<<20), bomb)
	bomb = append(bomb, bytes.Repeat(encoder.EncodeAll(make([]byte, 1<<20), nil), 1536)...)
	binary.BigEndian.PutUint32(bomb[8:], uint32(len(bomb)-12))
	binary.BigEndian.PutUint32(bomb[17:], crc32.Checksum(bomb[21:], crc32.MakeTable(crc32.Castagnoli)))
	v.CreateTopic(t, "bombs", 1)
	v.sideBySide(sized(1, 8), func(c *harness.Conn) {
		if codes := produce(c, produceRequest("bombs", -1, bomb)); codes[tooLarge] != 1 {
			t.Errorf("a batch over the limit got the codes %v", codes)
		}
	})
	swelling := slices.Repeat([]kafkawire.Batch{compressed(t, batchOf(1000<<10), kafkawire.Zstd)}, 1000)
	v.sideBySide(sized(1, 16), func(c *harness.Conn) {
		if codes := produce(c, produceRequest("plain", -1, swelling...)); codes[0] == 0 || codes[0]+codes[tooLarge] != len(swelling) || codes[0] > 40 {
			t.Errorf("batches that the topic decompresses got the codes %v", codes)
		}
	})
}

// These take a few bytes for each thing on the wire, and far more in memory.
func TestDenseRequests(t *testing.T) {
	n := sized(2000, 99_000)
	keyless := kafkawire.BuildBatch(nil, kafkawire.NoProducer, make([]kafkawire.Record, 1000)...)
	keyed := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Key: []byte("k")})
	indexes := make([]int32, n)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	configs := &kmsg.DescribeConfigsRequest{Version: 4, IncludeDocumentation: true, IncludeSynonyms: true}
	for i := range n {
		configs.Resources = append(configs.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: fmt.Sprint(i)})
	}
	for name, frame := range map[string][]byte{
		"partitions":    harness.KafkaFrame(produceRequest("dense", -1, append(make([]kafkawire.Batch, n), keyed)...), 1),
		"record errors": harness.KafkaFrame(produceRequest("dense", -1, slices.Repeat([]kafkawire.Batch{keyless}, n/100)...), 1),
		"fetch":         harness.KafkaFrame(fetchRequest("dense", indexes...), 1),
		"empty topics":  harness.KafkaFrame(&kmsg.FetchRequest{Version: 12, ReplicaID: -1, Topics: make([]kmsg.FetchRequestTopic, 14*n)}, 1),
		"configs":       harness.KafkaFrame(configs, 1),
		"native":        nativewire.AppendRequest(nil, &nativewire.PublishBatch{Topic: "dense", Durability: nativewire.Sync, Records: make([]nativewire.NewRecord, n)}),
	} {
		t.Run(name, func(t *testing.T) {
			v := startVictim(t)
			v.CreateTopic(t, "dense", 1, "cleanup.policy", "compact")
			v.besiege(sized(3, 60), same(frame))
		})
	}
}

func TestFloodOfProducers(t *testing.T) {
	const perRequest, limit = 10_000, 500_000
	v, requests := startVictim(t), sized(1, 60)
	v.CreateTopic(t, "ids", 1)
	stored, batches := 0, make([]kafkawire.Batch, perRequest)
	for i := range requests {
		for j := range batches {
			batches[j] = kafkawire.BuildBatch(nil, kafkawire.Producer{ID: int64(1e6 + i*perRequest + j)}, kafkawire.Record{Timestamp: -1})
		}
		stored += produce(harness.Dial(t, v.Addr), produceRequest("ids", -1, batches...))[0]
	}
	if want := min(requests*perRequest, limit); stored > want || stored < want-10 {
		t.Errorf("%d producers were let in, want %d", stored, want)
	}
	v.servesOthers()
	v.checkMemory()
	v.Restart(t)
}

func TestFloodOfLargeMembers(t *testing.T) {
	v, joined := startVictim(t), 0
	metadata, groups := make([]byte, 900<<10), sized(4, 600)
	for i := range groups {
		c := harness.Dial(t, v.Addr)
		resp := c.Kafka(&kmsg.JoinGroupRequest{
			Version: 3, Group: fmt.Sprint("g", i), SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000,
			ProtocolType: "large", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: metadata}},
		}).(*kmsg.JoinGroupResponse)
		if resp.ErrorCode == 0 {
			joined++
			c.Kafka(&kmsg.SyncGroupRequest{Version: 2, Group: fmt.Sprint("g", i), Generation: resp.Generation, MemberID: resp.MemberID})
		} else if resp.ErrorCode != kerr.PolicyViolation.Code {
			t.Fatal(kerr.ErrorForCode(resp.ErrorCode))
		}
		c.Close()
	}
	if joined == 0 || joined > 92 {
		t.Errorf("%d of %d members were let in", joined, groups)
	}
	v.servesOthers()
	v.checkMemory()
	v.Restart(t)
}

func TestRepliesDoNotOutgrowTheirLimits(t *testing.T) {
	v := startVictim(t)
	v.CreateTopic(t, "keyed", 1, "cleanup.policy", "compact")
	c, messages := harness.Dial(t, v.Addr), 0
	keyless := kafkawire.BuildBatch(nil, kafkawire.NoProducer, make([]kafkawire.Record, 600)...)
	for _, p := range c.Kafka(produceRequest("keyed", -1, keyless, keyless, keyless, keyless)).(*kmsg.ProduceResponse).Topics[0].Partitions {
		messages += len(p.ErrorRecords)
		if p.ErrorCode != kerr.InvalidRecord.Code {
			t.Errorf("records without keys got the code %d", p.ErrorCode)
		}
	}
	if messages != 1200 {
		t.Errorf("%d records were blamed, want those of two batches", messages)
	}

	batches := make([]kafkawire.Batch, 1000)
	for i := range batches {
		batches[i] = kafkawire.BuildBatch(nil, kafkawire.Producer{ID: int64(1e6 + i)}, kafkawire.Record{Key: []byte("k")})
	}
	produce(c, produceRequest("keyed", -1, batches...))
	described := c.Kafka(&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "keyed", Partitions: make([]int32, 501)}}})
	answers := described.(*kmsg.DescribeProducersResponse).Topics[0].Partitions
	if len(answers[499].ActiveProducers) != len(batches) || answers[500].ErrorCode != kerr.InvalidRequest.Code {
		t.Errorf("the last two partitions got the codes %d and %d", answers[499].ErrorCode, answers[500].ErrorCode)
	}
}
