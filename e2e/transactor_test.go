package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

// flow is the request versions of one of Kafka's two transaction protocols.
type flow struct {
	name                  string
	produce, offsets, end int16
}

var flowV1, flowV2 = flow{"v1", 9, 3, 3}, flow{"v2", 12, 5, 5}

func inBothFlows(t *testing.T, test func(*testing.T, flow)) {
	t.Parallel()
	for _, f := range []flow{flowV1, flowV2} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

// askOnce makes a request on a connection of its own, so that it works after any crash.
func askOnce[R kmsg.Response](t *testing.T, s *harness.Server, req kmsg.Request) R {
	t.Helper()
	conn := harness.Dial(t, s.Addr)
	defer conn.Close()
	return conn.Kafka(req).(R)
}

func wantCode(t *testing.T, got int16, want error) {
	t.Helper()
	if err := kerr.ErrorForCode(got); !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// transactor takes a transaction on the topic "t" one request at a time.
// A copy is a zombie once the original has moved on.
type transactor struct {
	t *testing.T
	s *harness.Server
	flow
	id         string
	producerID int64
	epoch      int16
	sequences  [2]int32
}

func newTransactor(t *testing.T, s *harness.Server, f flow, id string) *transactor {
	t.Helper()
	x := &transactor{t: t, s: s, flow: f, id: id}
	wantCode(t, x.initialize(10*time.Minute), nil)
	return x
}

func startWithTopic(t *testing.T, configs ...string) *harness.Server {
	s := harness.Start(t, harness.Options{Config: "[storage]\nretention_interval = \"100ms\"\n"})
	s.CreateTopic(t, "t", 2, configs...)
	return s
}

func (x *transactor) initialize(timeout time.Duration) int16 {
	resp := askOnce[*kmsg.InitProducerIDResponse](x.t, x.s, &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &x.id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1,
	})
	x.producerID, x.epoch, x.sequences = resp.ProducerID, resp.ProducerEpoch, [2]int32{}
	return resp.ErrorCode
}

func (x *transactor) add(version int16, partitions ...int32) []kmsg.AddPartitionsToTxnResponseTopicPartition {
	return askOnce[*kmsg.AddPartitionsToTxnResponse](x.t, x.s, &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: partitions}},
	}).Topics[0].Partitions
}

// produce sends one record, whose key and value are both text, without adding its partition.
func (x *transactor) produce(partition int32, text string) kmsg.ProduceResponseTopicPartition {
	producer := kafkawire.Producer{ID: x.producerID, Epoch: x.epoch, BaseSequence: x.sequences[partition], Transactional: true}
	batch := kafkawire.BuildBatch(nil, producer, kafkawire.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(text), Value: []byte(text)})
	answer := askOnce[*kmsg.ProduceResponse](x.t, x.s, &kmsg.ProduceRequest{
		Version: x.flow.produce, TransactionID: &x.id, Acks: -1, TimeoutMillis: 60_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}}},
	}).Topics[0].Partitions[0]
	if answer.ErrorCode == 0 {
		x.sequences[partition]++
	}
	return answer
}

// write is produce as a client of x's flow does it, and must succeed.
func (x *transactor) write(partition int32, text string) int64 {
	x.t.Helper()
	if x.flow == flowV1 {
		wantCode(x.t, x.add(3, partition)[0].ErrorCode, nil)
	}
	answer := x.produce(partition, text)
	wantCode(x.t, answer.ErrorCode, nil)
	return answer.BaseOffset
}

func (x *transactor) addOffsets(version int16) int16 {
	return askOnce[*kmsg.AddOffsetsToTxnResponse](x.t, x.s, &kmsg.AddOffsetsToTxnRequest{
		Version: version, TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: "g",
	}).ErrorCode
}

// commitOffset stores group g's offset in partition 0, and must succeed.
func (x *transactor) commitOffset(offset int64) {
	x.t.Helper()
	if x.flow == flowV1 {
		wantCode(x.t, x.addOffsets(3), nil)
	}
	wantCode(x.t, askOnce[*kmsg.TxnOffsetCommitResponse](x.t, x.s, &kmsg.TxnOffsetCommitRequest{
		Version: x.offsets, TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: "g", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode, nil)
}

func (x *transactor) finish(commit bool) int16 {
	resp := askOnce[*kmsg.EndTxnResponse](x.t, x.s, &kmsg.EndTxnRequest{
		Version: x.end, TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit,
	})
	if resp.ErrorCode == 0 && x.flow == flowV2 {
		x.producerID, x.epoch, x.sequences = resp.ProducerID, resp.ProducerEpoch, [2]int32{}
	}
	return resp.ErrorCode
}

func (x *transactor) state() string {
	return askOnce[*kmsg.DescribeTransactionsResponse](x.t, x.s, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id}}).TransactionStates[0].State
}

func fetchIsolated(t *testing.T, s *harness.Server, partition int32, offset int64, committed bool) kmsg.FetchResponseTopicPartition {
	t.Helper()
	req := rawFetch("t", offset, 0)
	req.Topics[0].Partitions[0].Partition = partition
	if committed {
		req.IsolationLevel = 1
	}
	answer := askOnce[*kmsg.FetchResponse](t, s, req).Topics[0].Partitions[0]
	wantCode(t, answer.ErrorCode, nil)
	return answer
}

// showLog lists a partition's records as offset:key, with markers by name and a
// minus before a tombstone. An empty batch shows as its offset alone.
func showLog(t *testing.T, s *harness.Server, partition int32, offset int64, committed bool) string {
	t.Helper()
	var words []string
	for {
		data := fetchIsolated(t, s, partition, offset, committed).RecordBatches
		if len(data) == 0 {
			return strings.Join(words, " ")
		}
		for b, rest, _ := kafkawire.NextBatch(data); b != nil; b, rest, _ = kafkawire.NextBatch(rest) {
			offset = b.NextOffset()
			if b.RecordCount() == 0 {
				words = append(words, fmt.Sprint(b.BaseOffset()))
			}
			for r, err := range b.Records(1 << 20) {
				if err != nil {
					t.Fatal(err)
				}
				word := string(r.Key)
				if marker, ok := b.Marker(); ok {
					word = map[bool]string{true: "COMMIT", false: "ABORT"}[marker.Commit]
				} else if r.Value == nil {
					word = "-" + word
				}
				words = append(words, fmt.Sprintf("%d:%s", r.Offset, word))
			}
		}
	}
}

func wantCommittedLog(t *testing.T, s *harness.Server, partition int32, want string) {
	t.Helper()
	if got := showLog(t, s, partition, 0, true); got != want {
		t.Fatalf("a read_committed fetch of partition %d gets %q, want %q", partition, got, want)
	}
}

// wantOffset checks group g's offset in partition 0, and whether another is pending.
func wantOffset(t *testing.T, s *harness.Server, want int64, pending error) {
	t.Helper()
	fetch := func(stable bool) kmsg.OffsetFetchResponseTopicPartition {
		return askOnce[*kmsg.OffsetFetchResponse](t, s, &kmsg.OffsetFetchRequest{
			Version: 7, Group: "g", RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}},
		}).Topics[0].Partitions[0]
	}
	wantCode(t, fetch(true).ErrorCode, pending)
	if got := fetch(false); got.Offset != want || got.ErrorCode != 0 {
		t.Fatalf("the committed offset is %d with error %d, want %d", got.Offset, got.ErrorCode, want)
	}
}
