package e2e

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func rawProduce(topic string, acks int16, value []byte) *kmsg.ProduceRequest {
	batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: time.Now().UnixMilli(), Value: value})
	return &kmsg.ProduceRequest{Version: 9, Acks: acks, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

func TestBadFramesCloseOnlyTheirOwnConnection(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Env: []string{"SLUICE_LOG_LEVEL=debug"}})
	bystander := harness.Dial(t, s.Addr)
	for name, tc := range map[string]struct {
		frame  []byte
		logged string
	}{
		"unknown API":         {unhex("0000000a 00f0 0000 00000001 ffff"), "key 240"},
		"unknown version":     {unhex("0000000a 0003 0063 00000001 ffff"), "Metadata (key 3) v99"},
		"body cut short":      {unhex("0000000c 0003 0001 00000001 ffff 0000"), "malformed request: Metadata v1"},
		"absurd array":        {unhex("0000000e 0003 0001 00000001 ffff 7fffffff"), "malformed request: Metadata v1"},
		"oversized Produce":   {unhex("7fffffff 0000 0009"), "limits.max_produce_request_bytes"},
		"oversized Metadata":  {unhex("40000000 0003 0001"), "Metadata has 1073741824 bytes"},
		"failed acks=0 write": {harness.KafkaFrame(rawProduce("missing", 0, nil), 1), "acks=0"},
		"HTTP":                {[]byte("GET /metrics HTTP/1.1\r\n\r\n"), "belongs on the --http listener"},
		"TLS":                 {unhex("1603010200010001fc0303"), "speaks TLS"},
	} {
		conn := harness.Dial(t, s.Addr)
		conn.Send(tc.frame)
		if got, err := io.ReadAll(conn); len(got) > 0 || err != nil {
			t.Errorf("%s: got %x, error %v", name, got, err)
		}
		harness.Eventually(t, "the log to say "+tc.logged, func() bool { return strings.Contains(s.Log(), tc.logged) })
		harness.Native[*nativewire.Pong](bystander, &nativewire.Ping{})
	}
}

func TestBadNativeRequestsGetErrors(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, harness.Start(t, harness.Options{}).Addr)
	expect := func(code nativewire.Code) {
		t.Helper()
		if got, ok := conn.ReadNative().(*nativewire.Error); !ok || !strings.HasPrefix(got.Message, string(code)) {
			t.Fatalf("got %+v, want %s", got, code)
		}
	}
	for _, frame := range []string{"00000000", "00000001 7f", "00000004 06017402", "00000003 0801ff"} {
		conn.Send(unhex(frame))
		expect(nativewire.CodeInvalidRequest)
	}
	harness.Native[*nativewire.Pong](conn, &nativewire.Ping{})

	// The client gets to finish its write, and only then reads.
	conn.Send(nativewire.AppendRequest(nil, &nativewire.Publish{Topic: "t", Value: make([]byte, 11<<20)}))
	expect(nativewire.CodeRequestTooLarge)
	if rest, err := io.ReadAll(conn); len(rest) > 0 || err != nil {
		t.Fatalf("then %x, error %v", rest, err)
	}
}

func TestFirstFramesThatLookAlike(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	login := harness.Dial(t, s.Addr)
	harness.Native[*nativewire.Error](login, &nativewire.Authenticate{Username: strings.Repeat("u", 18), Password: "p"})
	harness.Native[*nativewire.Pong](login, &nativewire.Ping{})

	probe := harness.Dial(t, s.Addr)
	probe.Send(unhex("0000000a 0012 7fff 00000007 ffff"))
	if resp := probe.ReadKafka(kmsg.NewPtrApiVersionsRequest(), 7).(*kmsg.ApiVersionsResponse); resp.ErrorCode != kerr.UnsupportedVersion.Code {
		t.Fatalf("got %+v", resp)
	}
	if resp := probe.Kafka(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse); resp.ErrorCode != 0 {
		t.Fatalf("got %+v", resp)
	}
}

func TestPipelinedRequestsAreAnsweredInOrderAfterAHalfClose(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "t", 1)
	var requests []kmsg.Request
	var stream []byte
	for i := range 3000 {
		req := kmsg.Request(rawProduce("t", int16(i%3-1), make([]byte, i%7*i)))
		if i%500 == 499 {
			req = rawFetch("t", 0, 0)
		}
		requests, stream = append(requests, req), append(stream, harness.KafkaFrame(req, int32(i))...)
	}
	conn := harness.Dial(t, s.Addr)
	go func() {
		_, _ = conn.Write(stream)
		_ = conn.CloseWrite()
	}()

	written := int64(0)
	for i, req := range requests {
		produce, ok := req.(*kmsg.ProduceRequest)
		if !ok {
			// Whatever their acks, the writes before a read are visible to it.
			if end := conn.ReadKafka(req, int32(i)).(*kmsg.FetchResponse).Topics[0].Partitions[0].HighWatermark; end != written {
				t.Fatalf("request %d saw %d of %d records", i, end, written)
			}
			continue
		}
		written++
		if produce.Acks != 0 {
			if got := conn.ReadKafka(req, int32(i)).(*kmsg.ProduceResponse).Topics[0].Partitions[0]; got.BaseOffset != written-1 {
				t.Fatalf("request %d got %+v", i, got)
			}
		}
	}
}

func TestFramesSplitAnywhere(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, harness.Start(t, harness.Options{}).Addr)
	frames := slices.Concat(nativewire.AppendRequest(nil, &nativewire.Ping{}), nativewire.AppendRequest(nil, &nativewire.Publish{Topic: "t", Value: []byte("v")}))
	for cut := range frames {
		conn.Send(frames[:cut])
		time.Sleep(2 * time.Millisecond) // Usually enough for the halves to arrive apart.
		conn.Send(frames[cut:])
		_, pong := conn.ReadNative().(*nativewire.Pong)
		if got, ok := conn.ReadNative().(*nativewire.Published); !pong || !ok || got.Offset != uint64(cut) {
			t.Fatalf("cut at %d: got %+v", cut, got)
		}
	}
}

func TestHoardersMakeWayForOtherClients(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "limits.request_memory = '1MiB'"})
	s.CreateTopic(t, "t", 1)
	for range 3 {
		harness.Dial(t, s.Addr).Send(append(binary.BigEndian.AppendUint32(nil, 8<<20), make([]byte, 100<<10)...))
	}
	harness.Eventually(t, "the memory to be taken", func() bool {
		_, metrics := s.Get(t, "/metrics")
		return !strings.Contains(metrics, "sluice_request_memory_bytes 0")
	})
	resp := harness.Dial(t, s.Addr).Kafka(rawProduce("t", -1, make([]byte, 1<<20))).(*kmsg.ProduceResponse)
	if got := resp.Topics[0].Partitions[0]; got.ErrorCode != 0 {
		t.Fatalf("got %+v", got)
	}
}

func TestIdleAndStalledConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "[limits]\nidle_timeout = '1s'\nstall_timeout = '1s'"})
	native, idle, stalled := harness.Dial(t, s.Addr), harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	harness.Native[*nativewire.Pong](native, &nativewire.Ping{})
	idle.Kafka(kmsg.NewPtrApiVersionsRequest())
	stalled.Send(unhex("00000100 04017400"))
	for _, conn := range []*harness.Conn{idle, stalled} {
		if _, err := io.ReadAll(conn); err != nil {
			t.Fatal(err)
		}
	}
	harness.Native[*nativewire.Pong](native, &nativewire.Ping{})
}
