package migrate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// These tests have an embedded engine stand in for the cluster, and one topic of one partition.

const topicName = "events"

var onlyPartition = &partition{topic: &topic{name: topicName}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is an engine as a test uses it.
type server struct {
	engine.Engine
	t *testing.T
}

func newCluster(t *testing.T) server {
	e, err := embedded.Open(disk.NewMem(), embedded.DefaultOptions())
	must(t, err)
	t.Cleanup(func() { e.Close() })
	return server{e, t}
}

// serve runs an engine on a data directory while use does.
func serve(t *testing.T, path string, use func(server)) {
	dir, err := disk.OpenDir(path)
	must(t, err)
	e, err := embedded.Open(dir, embedded.DefaultOptions())
	must(t, err)
	use(server{e, t})
	must(t, errors.Join(e.Close(), dir.Close()))
}

func (s server) create() {
	req := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topicName, NumPartitions: 1, ReplicationFactor: 1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("3600000000000")}},
	}}}
	must(s.t, ask(s.t.Context(), s, req, func(resp *kmsg.CreateTopicsResponse) error { return kerr.ErrorForCode(resp.Topics[0].ErrorCode) }))
}

func (s server) produce(transactionalID *string, p kafkawire.Producer, value string) {
	s.produceBatch(transactionalID, kafkawire.BuildBatch(nil, p, kafkawire.Record{Value: []byte(value)}))
}

func (s server) produceBatch(transactionalID *string, batch kafkawire.Batch) {
	req := &kmsg.ProduceRequest{TransactionID: transactionalID, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topicName, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
	}}}
	must(s.t, ask(s.t.Context(), s, req, func(resp *kmsg.ProduceResponse) error {
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}))
}

func (s server) write(values ...string) {
	for _, value := range values {
		s.produce(nil, kafkawire.NoProducer, value)
	}
}

// writeUncommitted leaves a record in an open transaction.
func (s server) writeUncommitted(value string) {
	const id = "unfinished"
	p := kafkawire.Producer{Transactional: true}
	start := &kmsg.InitProducerIDRequest{TransactionalID: new(id), TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1}
	must(s.t, ask(s.t.Context(), s, start, func(resp *kmsg.InitProducerIDResponse) error {
		p.ID, p.Epoch = resp.ProducerID, resp.ProducerEpoch
		return kerr.ErrorForCode(resp.ErrorCode)
	}))
	add := &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topicName, Partitions: []int32{0}}},
	}
	must(s.t, ask(s.t.Context(), s, add, func(resp *kmsg.AddPartitionsToTxnResponse) error {
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}))
	s.produce(new(id), p, value)
}

func (s server) commit(name string, offset int64) {
	m := &migration{target: s}
	must(s.t, m.copyGroup(s.t.Context(), &group{name: name, positions: []*position{{partition: onlyPartition, new: offset}}}))
}

func (s server) committed(name string) (offset int64) {
	must(s.t, ask(s.t.Context(), s, &kmsg.OffsetFetchRequest{Group: name}, func(resp *kmsg.OffsetFetchResponse) error {
		offset = resp.Topics[0].Partitions[0].Offset
		return nil
	}))
	return offset
}

func (s server) read() (values []string) {
	end, err := offsetAt(s.t.Context(), s, onlyPartition, latest, false)
	must(s.t, err)
	for int64(len(values)) < end {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.FetchOffset, wanted.PartitionMaxBytes = int64(len(values)), fetchBytes
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topicName, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		must(s.t, ask(s.t.Context(), s, req, func(resp *kmsg.FetchResponse) error {
			_, err := kafkawire.Visible(&resp.Topics[0].Partitions[0], wanted.FetchOffset, math.MaxInt32, func(r kafkawire.Record) bool {
				values = append(values, string(r.Value))
				return true
			})
			return errors.Join(err, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
		}))
	}
	return values
}

func (s server) put(key, value string) {
	stored, err := state.Open(s.t.Context(), state.Options{Engine: s})
	must(s.t, err)
	defer stored.Close()
	must(s.t, stored.Update(s.t.Context(), func(txn *state.Txn) error {
		txn.Put(key, []byte(value))
		return nil
	}))
}

// migrate is Run for a cluster that is already open.
func migrate(ctx context.Context, t *testing.T, path string, cluster engine.Engine) (Report, error) {
	m := newMigration(ctx, t, path, cluster)
	defer m.close()
	return m.run(ctx)
}

func newMigration(ctx context.Context, t *testing.T, path string, cluster engine.Engine) *migration {
	o := Options{DataDir: path, Embedded: embedded.DefaultOptions(), Logger: slog.New(slog.DiscardHandler)}
	source, err := openSource(ctx, o)
	must(t, err)
	targetState, err := state.Open(ctx, state.Options{Engine: cluster, Shared: true})
	must(t, err)
	return &migration{Options: o, source: source, target: cluster, targetState: targetState}
}

func (m *migration) close() {
	m.targetState.Close()
	m.source.close()
}

func TestGroupsGoOnFromTheSameRecord(t *testing.T) {
	path, cluster := t.TempDir(), newCluster(t)
	serve(t, path, func(s server) {
		s.create()
		s.write("a")
		s.writeUncommitted("left out")
		s.write("b", "c")
		for offset := range int64(5) {
			s.commit(fmt.Sprint("at", offset), offset)
		}
		s.put("user/ann", "secret")
	})
	report, err := migrate(t.Context(), t, path, cluster)
	if want := (Report{Topics: 1, Partitions: 1, Groups: 5, StateEntries: 1, Records: 3, Copied: 3}); report != want || err != nil {
		t.Fatalf("got %+v, error %v", report, err)
	}
	if got := cluster.read(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("the cluster has %q", got)
	}
	for old, want := range []int64{0, 1, 1, 2, 3} {
		if got := cluster.committed(fmt.Sprint("at", old)); got != want {
			t.Errorf("offset %d became %d, and not %d", old, got, want)
		}
	}
	if report, err := migrate(t.Context(), t, path, cluster); !report.AlreadyDone || err != nil {
		t.Errorf("a second run gave %+v, error %v", report, err)
	}
}

func inZstd(t *testing.T, value string) kafkawire.Batch {
	batch, err := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Value: []byte(value)}).Recompress(kafkawire.Zstd, 0)
	must(t, err)
	return batch
}

func TestLargeBatchesAreCopiedInTurn(t *testing.T) {
	path, cluster, large := t.TempDir(), newCluster(t), strings.Repeat("x", kafkawire.MaxWholeBytes)
	serve(t, path, func(s server) {
		s.create()
		s.write("a")
		s.produceBatch(nil, inZstd(t, large))
		s.produceBatch(nil, inZstd(t, "b"))
	})
	m := newMigration(t.Context(), t, path, cluster)
	defer m.close()
	var sentOutOfTurn atomic.Bool
	m.target = lossy{cluster, func() bool {
		if m.largeBatchMu.TryLock() {
			sentOutOfTurn.Store(true)
			m.largeBatchMu.Unlock()
		}
		return false
	}}
	_, err := m.run(t.Context())
	must(t, err)
	if got := cluster.read(); !slices.Equal(got, []string{"a", large, "b"}) || sentOutOfTurn.Load() {
		t.Errorf("the cluster has %d records; sent out of turn: %v", len(got), sentOutOfTurn.Load())
	}
}

// lossy loses the reply to one of the topic's batches, after it has been written.
type lossy struct {
	engine.Engine
	// lose is asked about each batch in turn.
	lose func() bool
}

type lossySession struct {
	engine.Session
	lose func() bool
}

func (e lossy) Open(peer engine.Peer) engine.Session {
	return lossySession{e.Engine.Open(peer), e.lose}
}

func (s lossySession) Submit(req *engine.Request) {
	produce, ok := req.Body.(*kmsg.ProduceRequest)
	if !ok || produce.Topics[0].Topic != topicName {
		s.Session.Submit(req)
		return
	}
	// A cluster gets its own copy of the batch, which it may write to.
	batch := slices.Clone(produce.Topics[0].Partitions[0].Records)
	sent := *produce
	sent.Topics = []kmsg.ProduceRequestTopic{{Topic: topicName, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}
	s.Session.Submit(&engine.Request{Body: &sent, Done: func(r engine.Result) {
		if s.lose() {
			r = engine.Result{Err: errors.New("connection lost")}
		}
		req.Done(r)
	}})
}

func TestALostReplyDoublesNothing(t *testing.T) {
	// Each record fills a batch.
	var values []string
	for _, letter := range []string{"a", "b", "c"} {
		values = append(values, strings.Repeat(letter, batchBytes*2/3))
	}
	path := t.TempDir()
	serve(t, path, func(s server) {
		s.create()
		s.write(values...)
	})
	for _, interrupt := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		cluster, batches := newCluster(t), 0
		report, err := migrate(ctx, t, path, lossy{cluster, func() bool {
			batches++
			if batches == 2 && interrupt {
				cancel()
			}
			return batches == 2
		}})
		cancel()
		wantCopied := int64(3)
		if interrupt {
			if err == nil {
				t.Fatal("the interrupted run reported success")
			}
			report, err = migrate(t.Context(), t, path, cluster)
			wantCopied = 1
		}
		if got := cluster.read(); err != nil || report.Copied != wantCopied || !slices.Equal(got, values) {
			t.Errorf("interrupt %v: the cluster has %d records after %+v, error %v", interrupt, len(got), report, err)
		}
	}
}

func TestNothingInTheClusterIsOverwritten(t *testing.T) {
	for want, prepare := range map[string]func(path string, cluster server){
		"already has topics named events":          func(_ string, cluster server) { cluster.create() },
		`already have other values for "user/ann"`: func(_ string, cluster server) { cluster.put("user/ann", "another") },
		"a finished migration is not added to": func(path string, cluster server) {
			_, err := migrate(t.Context(), t, path, cluster)
			must(t, err)
			serve(t, path, func(s server) { s.write("later") })
		},
	} {
		path, cluster := t.TempDir(), newCluster(t)
		serve(t, path, func(s server) {
			s.create()
			s.write("a")
			s.put("user/ann", "secret")
		})
		prepare(path, cluster)
		if _, err := migrate(t.Context(), t, path, cluster); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
