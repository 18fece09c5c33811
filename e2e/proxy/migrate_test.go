package proxy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func migrate(t *testing.T, source *harness.Server, brokers []string, args ...string) harness.Outcome {
	t.Helper()
	return harness.Run(t, source.Command(t, nil, append([]string{"migrate", "--data-dir", source.DataDir, "--upstream", strings.Join(brokers, ",")}, args...)...), "")
}

func wantOutcome(t *testing.T, got harness.Outcome, code int, text string) {
	t.Helper()
	if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, text) {
		t.Fatalf("got %+v, want code %d and %q", got, code, text)
	}
}

// snapshot describes every file under dir.
func snapshot(t *testing.T, dir string) (files []string) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		data, _ := os.ReadFile(path) // A directory has none.
		files = append(files, fmt.Sprint(path, info.ModTime(), sha256.Sum256(data)))
		return err
	}))
	return files
}

// whole lists all that migration keeps of each record, by partition.
func whole(records []*kgo.Record) map[string][]string {
	shown := map[string][]string{}
	for _, r := range records {
		key := fmt.Sprint(r.Topic, "/", r.Partition)
		shown[key] = append(shown[key], fmt.Sprintf("%#v %#v %#v %d", r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli()))
	}
	return shown
}

func TestMigrateToAFakeCluster(t *testing.T) {
	t.Parallel()
	testMigrate(t, startFake(t).ListenAddrs())
}

func testMigrate(t *testing.T, brokers []string) {
	ctx, source := harness.Context(t), harness.Start(t, harness.Options{Config: "topics.defaults.retention.ms = -1"})
	orders, stamped, group, user := unique("orders"), unique("stamped"), unique("group"), unique("user")
	source.CreateTopic(t, orders, 3, "segment.ms", "7200000")
	source.CreateTopic(t, stamped, 1, "message.timestamp.type", "LogAppendTime", "cleanup.policy", "compact")
	plain := source.Kafka(t, manual, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	admin := kadm.NewClient(plain)
	transact := func(records []*kgo.Record, end ...kgo.TransactionEndTry) {
		c := source.Kafka(t, manual, kgo.TransactionalID(unique("txn")), kgo.TransactionTimeout(10*time.Minute))
		check(t, c.BeginTransaction())
		check(t, c.ProduceSync(ctx, records...).FirstErr())
		for _, verdict := range end {
			check(t, c.EndTransaction(ctx, verdict))
		}
	}

	// Trimmed, aborted and open records, and markers, all shift the offsets.
	first := numbered(orders, 3, 0, 30)
	for i, r := range first {
		r.Timestamp, r.Key = time.UnixMilli(int64(1_000_000+i)), [][]byte{nil, {}, []byte("key")}[i/3%3]
		r.Headers = []kgo.RecordHeader{{Key: "h", Value: []byte(strings.Repeat("v", 500))}, {Key: "h"}}
	}
	first[29].Value = nil
	check(t, plain.ProduceSync(ctx, first...).FirstErr())
	transact(numbered(orders, 3, 900, 912), kgo.TryAbort)
	transact(numbered(orders, 3, 30, 60), kgo.TryCommit)
	var cut kadm.Offsets
	cut.AddOffset(orders, 0, 2, -1)
	trimmed, err := admin.DeleteRecords(ctx, cut)
	check(t, errors.Join(err, trimmed.Error()))
	check(t, plain.ProduceSync(ctx, &kgo.Record{Topic: stamped, Key: []byte("k"), Value: []byte("v")}).FirstErr())

	member := source.Kafka(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(orders), kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	all := harness.Poll(t, member, 58)
	var handled, unhandled []*kgo.Record
	for _, r := range all {
		// Partition 0 is read to its end, 1 up to the aborted records, and 2 into the committed ones.
		if r.Offset < []int64{100, 10, 18}[r.Partition] {
			handled = append(handled, r)
		} else {
			unhandled = append(unhandled, r)
		}
	}
	check(t, member.CommitRecords(ctx, handled...))
	member.Close()
	all = append(all, harness.Poll(t, source.Kafka(t, kgo.ConsumeTopics(stamped)), 1)...)
	transact(numbered(orders, 3, 912, 918))
	behindOpen := numbered(orders, 3, 60, 66)
	check(t, plain.ProduceSync(ctx, behindOpen...).FirstErr())
	all, unhandled = append(all, behindOpen...), append(unhandled, behindOpen...)
	entity := kadm.ClientQuotaEntity{{Type: "user", Name: &user}}
	_, err = admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 12345}}}})
	check(t, err)

	wantOutcome(t, migrate(t, source, brokers), 1, "stop the server first")
	source.Kill()
	before, config := snapshot(t, source.DataDir), filepath.Join(filepath.Dir(source.DataDir), "sluice.toml")
	wantOutcome(t, migrate(t, source, brokers, "--config", config), 0, "65 records (65 sent in this run), 2 topics, 4 partitions, 1 groups")
	equal(t, "the source's files", snapshot(t, source.DataDir), before)

	gateway := harness.Start(t, inFrontOf(brokers))
	equal(t, "the records", whole(harness.Poll(t, gateway.Kafka(t, kgo.ConsumeTopics(orders, stamped)), len(all))), whole(all))
	resumed := gateway.Kafka(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(orders), kgo.DisableAutoCommit())
	got := harness.Poll(t, resumed, len(unhandled))
	equal(t, "what the group goes on with", whole(got), whole(unhandled))
	check(t, resumed.CommitRecords(ctx, got...))

	admin = kadm.NewClient(gateway.Kafka(t))
	described, err := admin.DescribeTopicConfigs(ctx, orders, stamped)
	check(t, err)
	configs := map[string]string{}
	for _, topic := range described {
		for _, c := range topic.Configs {
			configs[topic.Name+" "+c.Key] = c.MaybeValue()
		}
	}
	equal(t, "the configs",
		[]string{configs[orders+" segment.ms"], configs[orders+" retention.ms"], configs[orders+" max.message.bytes"], configs[stamped+" message.timestamp.type"], configs[stamped+" cleanup.policy"]},
		[]string{"7200000", "-1", "1114112", "LogAppendTime", "compact"})
	quotas, err := admin.DescribeClientQuotas(ctx, true, []kadm.DescribeClientQuotaComponent{{Type: "user", MatchName: &user}})
	check(t, err)
	equal(t, "the quota", quotas[0].Values[0].Value, 12345)

	// A second run must not take the group back.
	wantOutcome(t, migrate(t, source, brokers), 0, "already been migrated")
	positions, err := admin.FetchOffsets(ctx, group)
	check(t, err)
	equal(t, "the group's position", positions[orders][1].At, 22)
}

func TestMigrateResumesWithoutDuplicates(t *testing.T) {
	t.Parallel()
	const count = 60
	f, source := startFake(t), harness.Start(t, harness.Options{})
	c := source.Kafka(t, manual, kgo.ProducerBatchCompression(kgo.NoCompression()))
	topic := newTopic(t, c, 2)
	records := numbered(topic, 2, 0, count)
	for _, r := range records {
		r.Key = make([]byte, 100_000)
	}
	check(t, c.ProduceSync(harness.Context(t), records...).FirstErr())
	check(t, source.Stop())

	// Each run is killed as its third batch arrives, and that batch still lands.
	var victim atomic.Pointer[os.Process]
	var batches atomic.Int32
	watch(f, kmsg.Produce, func(req *kmsg.ProduceRequest) {
		if p := victim.Load(); req.Topics[0].Topic == topic && batches.Add(1)%3 == 0 && p != nil {
			_ = p.Kill()
		}
	})
	for range 2 {
		cmd := source.Command(t, nil, "migrate", "--data-dir", source.DataDir, "--upstream", f.ListenAddrs()[0])
		check(t, cmd.Start())
		victim.Store(cmd.Process)
		if err := cmd.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the run ended with %v", err)
		}
	}
	victim.Store(nil)
	last := migrate(t, source, f.ListenAddrs())
	wantOutcome(t, last, 0, "60 records")
	if strings.Contains(last.Stdout, "(60 sent") {
		t.Fatalf("the last run started over: %s", last.Stdout)
	}
	got := harness.Poll(t, f.gateway(t).Kafka(t, kgo.ConsumeTopics(topic)), count)
	equal(t, "the records", byPartition(got), byPartition(records))

	check(t, source.Resume())
	check(t, source.Kafka(t, manual).ProduceSync(harness.Context(t), numbered(topic, 1, 0, 1)...).FirstErr())
	check(t, source.Stop())
	wantOutcome(t, migrate(t, source, f.ListenAddrs()), 1, topic+" have changed")
}

func TestMigrateRefusesWhatIsInItsWay(t *testing.T) {
	t.Parallel()
	f, source := startFake(t), harness.Start(t, harness.Options{})
	taken := f.spreadTopic(t)
	source.CreateTopic(t, taken, 1)
	source.CreateTopic(t, "free", 1)
	check(t, source.Stop())
	wantOutcome(t, migrate(t, source, f.ListenAddrs()), 1, "already has topics named "+taken)
	if f.TopicInfo("free") != nil {
		t.Fatal("a refused run created a topic")
	}
	missing := filepath.Join(t.TempDir(), "missing")
	wantOutcome(t, migrate(t, source, f.ListenAddrs(), "--data-dir", missing), 1, missing)
	wantOutcome(t, migrate(t, source, f.ListenAddrs(), "--data-dir", "."), 1, "holds no data")
	f.ports[0].setUnplugged(true)
	wantOutcome(t, migrate(t, source, f.ListenAddrs()[:1]), 6, f.ListenAddrs()[0])
}
