package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

// startCompacting has every record of the topic "t" compacted as soon as it may be.
func startCompacting(t *testing.T, configs ...string) *harness.Server {
	return startWithTopic(t, append([]string{"cleanup.policy", "compact", "max.compaction.lag.ms", "1"}, configs...)...)
}

// putKeys writes one batch to partition 0. A minus makes a key a tombstone, and
// a lone dot is a record without a key.
func putKeys(t *testing.T, s *harness.Server, age time.Duration, keys string) kmsg.ProduceResponseTopicPartition {
	var records []kafkawire.Record
	for word := range strings.FieldsSeq(keys) {
		r := kafkawire.Record{Timestamp: time.Now().Add(-age).UnixMilli()}
		key, tombstone := strings.CutPrefix(word, "-")
		if key != "." {
			r.Key = []byte(key)
		}
		if !tombstone {
			r.Value = []byte{} // Empty is not null.
		}
		records = append(records, r)
	}
	req := rawProduce("t", -1, nil)
	req.Version, req.Topics[0].Partitions[0].Records = 8, kafkawire.BuildBatch(nil, kafkawire.NoProducer, records...)
	return askOnce[*kmsg.ProduceResponse](t, s, req).Topics[0].Partitions[0]
}

func awaitLog(t *testing.T, s *harness.Server, want string) {
	t.Helper()
	var got string
	defer func() {
		if got != want {
			t.Logf("the log holds %q", got)
		}
	}()
	harness.Eventually(t, fmt.Sprintf("the log to hold %q", want), func() bool {
		got = showLog(t, s, 0, 0, false)
		return got == want
	})
}

func setTopicConfig(t *testing.T, s *harness.Server, name, value string) {
	t.Helper()
	resp, err := kadm.NewClient(s.Kafka(t)).AlterTopicConfigs(harness.Context(t), []kadm.AlterConfig{{Name: name, Value: &value}}, "t")
	if err != nil || resp[0].Err != nil {
		t.Fatal(err, resp)
	}
}

func TestCompactedTopicRefusesARecordWithoutAKey(t *testing.T) {
	t.Parallel()
	s := startCompacting(t)
	answer := putKeys(t, s, 0, "a . b")
	wantCode(t, answer.ErrorCode, kerr.InvalidRecord)
	if len(answer.ErrorRecords) != 1 || answer.ErrorRecords[0].RelativeOffset != 1 {
		t.Fatalf("blamed %+v", answer.ErrorRecords)
	}
	wantCommittedLog(t, s, 0, "")
}

func TestCompactionKeepsOffsetsAndStopsAtOpenTransactions(t *testing.T) {
	t.Parallel()
	s := startCompacting(t)
	x, y := newTransactor(t, s, flowV1, "x"), newTransactor(t, s, flowV2, "y")
	x.write(0, "a")
	wantCode(t, x.finish(true), nil)
	putKeys(t, s, 0, "b c b")
	putKeys(t, s, 0, "a c d")
	awaitLog(t, s, "0 1:COMMIT 4:b 5:a 6:c 7:d")
	emptied := kafkawire.Batch(fetchIsolated(t, s, 0, 0, false).RecordBatches)
	if emptied.ProducerID() != x.producerID || emptied.LastSequence() != 0 || emptied.NextOffset() != 1 {
		t.Fatalf("the emptied batch has producer %d, sequence %d and end %d", emptied.ProducerID(), emptied.LastSequence(), emptied.NextOffset())
	}

	y.write(0, "b")
	putKeys(t, s, 0, "d d")
	// The other partition's compaction shows that this one has had its turn.
	x.write(1, "p")
	x.write(1, "p")
	wantCode(t, x.finish(true), nil)
	harness.Eventually(t, "compaction", func() bool { return showLog(t, s, 1, 0, false) == "1:p 2:COMMIT" })
	awaitLog(t, s, "0 1:COMMIT 4:b 5:a 6:c 7:d 8:b 9:d 10:d")

	wantCode(t, y.finish(false), nil)
	awaitLog(t, s, "0 1:COMMIT 4:b 5:a 6:c 10:d 11:ABORT")
	s.Crash(t)
	if got := showLog(t, s, 0, 8, true); got != "10:d 11:ABORT" {
		t.Fatalf("a fetch in the gap gets %q", got)
	}
}

func TestCompactionLeavesYoungRecords(t *testing.T) {
	t.Parallel()
	const hour = "3600000"
	s := startCompacting(t, "min.compaction.lag.ms", hour, "max.compaction.lag.ms", hour, "segment.ms", hour)
	putKeys(t, s, 5*time.Hour, "a a b")
	putKeys(t, s, 0, "b b")
	awaitLog(t, s, "1:a 2:b 3:b 4:b")
	setTopicConfig(t, s, "min.compaction.lag.ms", "0")
	setTopicConfig(t, s, "max.compaction.lag.ms", "1")
	awaitLog(t, s, "1:a 4:b")
}

func TestTombstoneStaysForItsRetentionAndThenGoes(t *testing.T) {
	t.Parallel()
	s := startCompacting(t, "delete.retention.ms", "2000")
	written := time.Now()
	putKeys(t, s, time.Hour, "a b -a c")
	awaitLog(t, s, "1:b 3:c")
	if took := time.Since(written); took < 2*time.Second {
		t.Fatalf("the tombstone went after %v", took)
	}
	setTopicConfig(t, s, "delete.retention.ms", "86400000")
	putKeys(t, s, 0, "-b")
	awaitLog(t, s, "3:c 4:-b")
}

func TestCompactAndDelete(t *testing.T) {
	t.Parallel()
	s := startCompacting(t, "cleanup.policy", "compact,delete", "segment.ms", "60000", "retention.ms", "36000000")
	putKeys(t, s, 5*time.Hour, "a a")
	putKeys(t, s, 0, "b b")
	awaitLog(t, s, "1:a 3:b")
	setTopicConfig(t, s, "retention.ms", "3600000")
	harness.Eventually(t, "retention", func() bool { return fetchIsolated(t, s, 0, 4, false).LogStartOffset == 2 })
	if got := showLog(t, s, 0, 2, false); got != "3:b" {
		t.Fatalf("retention left %q", got)
	}
}

// TestCompactedTableThroughKills restores a table with franz-go, as a stream
// processor does, from a log that is compacted between kills.
func TestCompactedTableThroughKills(t *testing.T) {
	t.Parallel()
	s, ctx, rng := startCompacting(t, "delete.retention.ms", "0"), harness.Context(t), rand.New(rand.NewPCG(1, 2))
	want := map[string]string{}
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for round, codec := range codecs {
		producer := s.Kafka(t, flowV2.clientOptions("x", kgo.ProducerBatchCompression(codec))...)
		for range 10 {
			commit := rng.IntN(3) > 0
			var records []*kgo.Record
			for range 20 {
				r := &kgo.Record{Topic: "t", Key: fmt.Append(nil, rng.IntN(300))}
				if rng.IntN(4) > 0 {
					r.Value = []byte(strings.Repeat(fmt.Sprint(rng.Int()), 10))
				}
				records = append(records, r)
				if commit {
					want[string(r.Key)] = string(r.Value)
				}
			}
			if producer.BeginTransaction() != nil || producer.ProduceSync(ctx, records...).FirstErr() != nil || producer.EndTransaction(ctx, kgo.TransactionEndTry(commit)) != nil {
				t.Fatal("a transaction failed")
			}
		}
		maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
		end := fmt.Sprint("end-", round)
		putKeys(t, s, 0, end)
		want[end] = ""
		harness.Eventually(t, "only live records to be left", func() bool {
			log := showLog(t, s, 0, 0, false)
			return strings.Count(log, ":")-strings.Count(log, "COMMIT") == len(want)
		})
		s.Crash(t)

		got, consumer := map[string]string{}, s.Kafka(t, kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		for _, r := range harness.Poll(t, consumer, len(want)) {
			got[string(r.Key)] = string(r.Value)
		}
		consumer.Close()
		if !maps.Equal(got, want) {
			t.Fatalf("round %d restored another table, of %d keys for %d", round, len(got), len(want))
		}
		putKeys(t, s, 0, "-"+end)
	}
}
