package torture

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

var full = flag.Bool("full", false, "run the exhaustion tests at full size")

func sized(short, long int) int {
	if *full {
		return long
	}
	return short
}

const memoryPromise = 512 << 20

// victim is a server with default settings, which must go on serving a bystander.
type victim struct {
	*harness.Server
	t         *testing.T
	bystander *kgo.Client
}

func startVictim(t *testing.T, wrapper ...string) *victim {
	if !*full {
		t.Parallel()
	}
	s := harness.Start(t, harness.Options{Wrapper: wrapper})
	s.CreateTopic(t, "bystander", 1)
	v := &victim{s, t, s.Kafka(t, kgo.DefaultProduceTopic("bystander"), kgo.ConsumeTopics("bystander"), kgo.ProducerBatchCompression(kgo.NoCompression()))}
	v.servesOthers()
	t.Cleanup(v.checkMemory)
	return v
}

// servesOthers writes and reads a small record and a large one.
func (v *victim) servesOthers() {
	v.t.Helper()
	for _, size := range []int{10, 500 << 10} {
		if err := v.bystander.ProduceSync(harness.Context(v.t), &kgo.Record{Value: make([]byte, size)}).FirstErr(); err != nil {
			v.t.Fatalf("a bystander cannot write %d bytes: %v", size, err)
		}
		if got := harness.Poll(v.t, v.bystander, 1); len(got) != 1 || len(got[0].Value) != size {
			v.t.Fatalf("a bystander wrote %d bytes and read something else", size)
		}
	}
}

func (v *victim) checkMemory() {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", v.Process().Pid))
	found := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	if found == nil {
		v.t.Fatalf("the server is gone: %v", err)
	}
	kib, _ := strconv.Atoi(string(found[1]))
	// The race detector takes several times what the program does.
	v.t.Logf("peak RSS: %d MiB", kib>>10)
	if kib<<10 > memoryPromise && !harness.Race {
		v.t.Errorf("the peak RSS is over %d MiB", memoryPromise>>20)
	}
}

// dial opens a connection whose kernel buffers stay small, so that replies
// which it leaves unread are the server's to hold.
func (v *victim) dial() net.Conn {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 4096)
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10)
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1400)
		})
	}}
	conn, err := dialer.DialContext(harness.Context(v.t), "tcp", v.Addr)
	if err != nil {
		v.t.Fatal(err)
	}
	context.AfterFunc(v.t.Context(), func() { conn.Close() })
	return conn
}

// besiege has many connections each send some bytes and read nothing, while the
// bystander works. The server is free to close them.
func (v *victim) besiege(connections int, data func(i int) []byte) {
	v.t.Helper()
	var sending sync.WaitGroup
	for i := range connections {
		conn := v.dial()
		_ = conn.SetWriteDeadline(time.Now().Add(time.Duration(sized(1, 15)) * time.Second))
		sending.Go(func() { _, _ = conn.Write(data(i)) })
	}
	v.servesOthers()
	sending.Wait()
	v.servesOthers()
}

func same(data []byte) func(int) []byte { return func(int) []byte { return data } }

func produceRequest(name string, acks int16, batches ...kafkawire.Batch) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: 8, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{Topic: name}}}
	for _, b := range batches {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Records: b})
	}
	return req
}

func batchOf(valueBytes int) kafkawire.Batch {
	return kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: -1, Value: make([]byte, valueBytes)})
}

// produce returns how many of a request's batches got each error code.
func produce(c *harness.Conn, req *kmsg.ProduceRequest) map[int16]int {
	codes := map[int16]int{}
	for _, p := range c.Kafka(req).(*kmsg.ProduceResponse).Topics[0].Partitions {
		codes[p.ErrorCode]++
	}
	return codes
}

func TestManyConnections(t *testing.T) {
	v := startVictim(t)
	conns, metadata := make([]*harness.Conn, sized(200, 10_000)), &kmsg.MetadataRequest{Version: 9}
	for i := range conns {
		conns[i] = harness.Dial(t, v.Addr)
		conns[i].Send(harness.KafkaFrame(metadata, 1))
	}
	for _, c := range conns {
		_ = c.SetDeadline(time.Now().Add(harness.Patience))
		c.ReadKafka(metadata, 1)
	}
	v.servesOthers()
	// Then they all start on a large request at once, and stop halfway.
	half := harness.KafkaFrame(produceRequest("bystander", -1, batchOf(128<<10)), 2)[:48<<10]
	for _, c := range conns {
		_, _ = c.Write(half)
	}
	v.servesOthers()
}

func TestManyPartitionsOnFewDescriptors(t *testing.T) {
	n := sized(400, 10_000)
	v := startVictim(t, "prlimit", fmt.Sprint("--nofile=", sized(256, 4096)))
	v.CreateTopic(t, "wide", int32(n))
	producer := v.Kafka(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	records := make([]*kgo.Record, n)
	for round := range 2 {
		for i := range records {
			records[i] = &kgo.Record{Topic: "wide", Partition: int32(i), Value: fmt.Append(nil, i)}
		}
		if err := producer.ProduceSync(harness.Context(t), records...).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if round == 0 {
			v.checkMemory()
			v.Restart(t) // From here on, each partition has a file.
		}
	}
	for _, r := range harness.Poll(t, v.Kafka(t, kgo.ConsumeTopics("wide")), 2*n) {
		if string(r.Value) != fmt.Sprint(r.Partition) {
			t.Fatalf("partition %d holds %q", r.Partition, r.Value)
		}
	}
	v.servesOthers()
}

func TestNoDescriptorsLeft(t *testing.T) {
	const limit = 256
	v := startVictim(t, "prlimit", fmt.Sprint("--nofile=", limit))
	v.CreateTopic(t, "new", 1)
	writer, large := harness.Dial(t, v.Addr), produceRequest("new", -1, batchOf(200<<10))
	writer.Kafka(&kmsg.MetadataRequest{Version: 9})

	// Clients cannot use them up.
	var idle []net.Conn
	for range 2 * limit {
		idle = append(idle, v.dial())
	}
	v.servesOthers()
	for _, conn := range idle {
		conn.Close()
	}

	// If something else does, writes are refused until there are some again.
	setLimit := func(n uint64) {
		if err := unix.Prlimit(v.Process().Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: n, Max: limit}, nil); err != nil {
			t.Fatal(err)
		}
	}
	setLimit(0)
	waiting := harness.Dial(t, v.Addr)
	if codes := produce(writer, large); codes[kerr.KafkaStorageError.Code] != 1 {
		t.Errorf("a write that needs a new file got the codes %v", codes)
	}
	setLimit(limit)
	harness.Eventually(t, "writes to resume", func() bool { return produce(writer, large)[0] == 1 })
	waiting.Close()
	if end := harness.Dial(t, v.Addr).Kafka(fetchRequest("new", 0)).(*kmsg.FetchResponse).Topics[0].Partitions[0].HighWatermark; end != 1 {
		t.Errorf("one write was acknowledged, and the log ends at %d", end)
	}
	v.servesOthers()
}

func TestClientsThatNeverRead(t *testing.T) {
	for name, frame := range map[string][]byte{
		"metadata":    harness.KafkaFrame(&kmsg.MetadataRequest{Version: 9}, 1),
		"fetch":       harness.KafkaFrame(fetchRequest("wide", 0), 1),
		"small fetch": harness.KafkaFrame(fetchRequest("wide", 1, 2, 3, 4, 5, 6, 7, 8), 1),
		"native":      nativewire.AppendRequest(nil, &nativewire.Consume{Topic: "wide", MaxMessages: 1000}),
	} {
		t.Run(name, func(t *testing.T) {
			v := startVictim(t)
			v.CreateTopic(t, "wide", int32(sized(2000, 10_000)))
			req := produceRequest("wide", -1, batchOf(900<<10), batchOf(900<<10), batchOf(900<<10))
			for i := range int32(8) {
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: i + 1, Records: batchOf(30 << 10)})
			}
			if codes := produce(harness.Dial(t, v.Addr), req); len(codes) != 1 || codes[0] == 0 {
				t.Fatal(codes)
			}
			v.besiege(sized(20, 2000), same(append(frame, frame...)))
		})
	}
}

func TestClientsThatClaimOrTrickle(t *testing.T) {
	v := startVictim(t)
	claim := func(size uint32, key kmsg.Key, sent int) []byte {
		return append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, size), uint16(key)), make([]byte, sent)...)
	}
	claims := [][]byte{claim(100<<20, kmsg.Produce, 1), claim(4<<20, kmsg.Fetch, 1), claim(4<<20, kmsg.Fetch, 10<<10), claim(1<<31, kmsg.Produce, 1)}
	v.besiege(sized(40, 4000), func(i int) []byte { return claims[i%len(claims)] })

	slow, req := harness.Dial(t, v.Addr), produceRequest("bystander", -1, batchOf(1))
	req.Topics[0].Partitions[0].Partition = 9
	for i, b := range harness.KafkaFrame(req, 1) {
		slow.Send([]byte{b})
		if i%50 == 0 {
			v.servesOthers()
		}
	}
	slow.ReadKafka(req, 1)
}
