package upstream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// shareWorld is an engine in front of three brokers, each of which leads one partition of the group's topic.
type shareWorld struct {
	*Engine
	t        *testing.T
	topicID  [16]byte
	producer *kgo.Client
}

func newShareWorld(t *testing.T) *shareWorld {
	t.Parallel()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(3, "t"), kfake.BrokerConfigs(map[string]string{
		"group.share.delivery.count.limit": "1000", "group.share.record.lock.duration.ms": "600000",
	}))
	must(err)
	t.Cleanup(cluster.Close)
	for p := range int32(3) {
		must(cluster.MoveTopicPartition("t", p, p))
	}
	w := &shareWorld{t: t, topicID: cluster.TopicInfo("t").TopicID}
	w.Engine, err = Open(t.Context(), Options{Account: Account{Seeds: cluster.ListenAddrs()}, FetchMemory: 1 << 20})
	must(err)
	t.Cleanup(func() { w.Close() })
	w.producer, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	must(err)
	t.Cleanup(w.producer.Close)

	first := w.Open(engine.Peer{}) // Its fetch fixes where the group starts.
	defer first.Close()
	<-w.submit(first, w.fetch("first", 0, 0), nil)
	return w
}

func (w *shareWorld) add(partition int32, bytes int) {
	if err := w.producer.ProduceSync(w.t.Context(), &kgo.Record{Topic: "t", Partition: partition, Value: make([]byte, bytes)}).FirstErr(); err != nil {
		w.t.Error(err)
	}
}

func (w *shareWorld) fetch(member string, epoch int32, wait time.Duration) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("g"), MemberID: &member, ShareSessionEpoch: epoch, MaxWaitMillis: int32(wait.Milliseconds()),
		MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 3, ShareAcquireMode: recordLimitMode,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{Partition: 0}, {Partition: 1}, {Partition: 2}}}},
	}
}

// submit gives the result as a poll, whose methods can read it.
func (w *shareWorld) submit(s engine.Session, req *kmsg.ShareFetchRequest, allows func(kmsg.ACLOperation, string) bool) chan *sharePoll {
	result := make(chan *sharePoll, 1)
	s.Submit(&engine.Request{Body: req, Allows: allows, Done: func(r engine.Result) {
		resp, _ := r.Response.(*kmsg.ShareFetchResponse)
		result <- &sharePoll{resp: resp, err: r.Err}
	}})
	return result
}

func TestARightThatIsLostDuringAShareFetchAcquiresNothing(t *testing.T) {
	w := newShareWorld(t)
	s := w.Open(engine.Peer{})
	defer s.Close()
	var denied atomic.Bool
	allows := func(kmsg.ACLOperation, string) bool { return !denied.Load() }
	waiting := w.submit(s, w.fetch("m", 0, time.Minute), allows)
	time.Sleep(50 * time.Millisecond)
	denied.Store(true)
	time.Sleep(50 * time.Millisecond)
	w.add(1, 1)
	if records, _, _ := (<-waiting).acquired(); records != 0 {
		t.Fatal("a record was acquired without the right")
	}
	refused := (<-w.submit(s, w.fetch("m", 1, time.Minute), allows)).resp
	if code := refused.Topics[0].Partitions[1].ErrorCode; code != kerr.TopicAuthorizationFailed.Code {
		t.Fatalf("the next fetch got the code %d", code)
	}
	denied.Store(false)
	granted := (<-w.submit(s, w.fetch("m", 2, time.Minute), allows)).resp
	for _, p := range granted.Topics[0].Partitions {
		if p.Partition == 1 && len(p.AcquiredRecords) == 1 && p.AcquiredRecords[0].DeliveryCount == 1 {
			return
		}
	}
	t.Fatalf("with the right back, the reply is %+v", granted)
}

// Locks do not expire here, so a record that was neither delivered nor released would never be accepted.
func TestWorkersThatComeAndGoStrandNoRecord(t *testing.T) {
	const records, workers = 150, 6
	w := newShareWorld(t)
	ctx, finish := context.WithTimeout(t.Context(), time.Minute)
	defer finish()
	var accepted atomic.Int64
	var running sync.WaitGroup
	for seed := range uint64(workers) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for life := 0; ctx.Err() == nil; life++ {
				if accepted.Add(w.workAWhile(fmt.Sprint(seed, "-", life), random)) >= records {
					finish()
				}
			}
		})
	}
	for i := range int32(records) {
		w.add(i%3, int(i%4)*10_000)
	}
	running.Wait()
	if accepted.Load() != records {
		t.Fatalf("%d of %d records were accepted", accepted.Load(), records)
	}
	isClean := func() bool {
		w.shareSessions.mu.Lock()
		defer w.shareSessions.mu.Unlock()
		return len(w.shareSessions.byKey) == 0 && w.Stats().FetchBytes == 0
	}
	for began := time.Now(); !isClean(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("sessions or memory are left: %+v", w.Stats())
		}
	}
}

// workAWhile accepts what a few fetches bring, and then leaves in the middle of another.
func (w *shareWorld) workAWhile(member string, random *rand.Rand) (accepted int64) {
	s, epoch := w.Open(engine.Peer{}), int32(0)
	for range random.IntN(6) {
		got := <-w.submit(s, w.fetch(member, epoch, 30*time.Millisecond), nil)
		topics := got.asReleases()
		for _, t := range topics {
			for _, p := range t.Partitions {
				for _, b := range p.AcknowledgementBatches {
					b.AcknowledgeTypes[0] = 1
				}
			}
		}
		req := &kmsg.ShareAcknowledgeRequest{Version: 2, GroupID: new("g"), MemberID: &member, ShareSessionEpoch: epoch + 1, Topics: topics}
		result, err := engine.Call(w.t.Context(), s, "", req)
		if err != nil || result.Response.(*kmsg.ShareAcknowledgeResponse).ErrorCode != 0 {
			w.t.Errorf("acknowledging gave %+v, %v", result.Response, err)
		}
		records, _, _ := got.acquired()
		accepted, epoch = accepted+records, epoch+2
	}
	last := w.submit(s, w.fetch(member, epoch, time.Minute), nil)
	time.Sleep(time.Duration(random.IntN(500)) * time.Microsecond)
	s.Close()
	<-last
	return accepted
}
