package bucket

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

func TestAbortedTransactionsStayHiddenOnceEvicted(t *testing.T) {
	t.Parallel()
	s := start(t, on(s3test.Start(t)))
	s.CreateTopic(t, "orders", 1, "segment.bytes", "1048576", "local.retention.ms", "1", "remote.storage.enable", "true")
	producer := func(id string) *kgo.Client {
		return s.Kafka(t, kgo.TransactionalID(id), kgo.ProducerBatchCompression(kgo.NoCompression()))
	}
	var all, committed []string
	var last int64
	add := func(client *kgo.Client, end kgo.TransactionEndTry) {
		value := strings.Repeat(fmt.Sprintf("%07d.", len(all)), 24<<10)
		last, all = writeWith(t, client, "orders", value), append(all, value)
		if end == kgo.TryCommit {
			committed = append(committed, value)
		}
	}
	// Each long transaction spans segments, and has short ones of both outcomes within it.
	long, short := producer("long"), producer("short")
	for _, longEnd := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(t, long.BeginTransaction())
		for _, shortEnd := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryAbort, kgo.TryCommit} {
			add(long, longEnd)
			must(t, short.BeginTransaction())
			add(short, shortEnd)
			must(t, short.EndTransaction(harness.Context(t), shortEnd))
		}
		must(t, long.EndTransaction(harness.Context(t), longEnd))
	}
	harness.Eventually(t, "every record to be evicted", func() bool { return offsetAt(t, s, "orders", earliestLocal) > last })

	// read returns the first n values that a Kafka client gets from an offset on.
	read := func(level kgo.IsolationLevel, offset int64, n int) (values []string) {
		from := map[string]map[int32]kgo.Offset{"orders": {0: kgo.NewOffset().At(offset)}}
		client := s.Kafka(t, kgo.ConsumePartitions(from), kgo.FetchIsolationLevel(level), kgo.FetchMaxPartitionBytes(300<<10))
		defer client.Close()
		for _, r := range harness.Poll(t, client, n) {
			values = append(values, string(r.Value))
		}
		return values
	}
	check := func() {
		holds(t, s, "orders", committed...)
		for name, c := range map[string]struct {
			level  kgo.IsolationLevel
			offset int64
			want   []string
		}{
			"read_committed":                     {kgo.ReadCommitted(), 0, committed},
			"from within an aborted transaction": {kgo.ReadCommitted(), 6, committed[1:]},
			"read_uncommitted":                   {kgo.ReadUncommitted(), 0, all},
		} {
			if got := read(c.level, c.offset, len(c.want)); !slices.Equal(got, c.want) {
				t.Errorf("%s: got %.8q, want %.8q", name, got, c.want)
			}
		}
	}
	check()
	awaitShipped(t, s)
	loseMachine(t, s)
	check()
}
