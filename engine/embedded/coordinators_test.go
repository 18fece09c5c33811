package embedded_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/disk"
)

// absentBucket takes no objects while it is away.
type absentBucket struct {
	bucket.Bucket
	away atomic.Bool
}

func (b *absentBucket) Create(ctx context.Context, key string, data []byte) error {
	if b.away.Load() {
		return bucket.ErrUnreachable
	}
	return b.Bucket.Create(ctx, key, data)
}

// commitOf commits the first partitions of the topic t from outside a group.
func commitOf(group string, partitions int32) *kmsg.OffsetCommitRequest {
	topic := kmsg.OffsetCommitRequestTopic{Topic: "t"}
	for partition := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: 7})
	}
	return &kmsg.OffsetCommitRequest{Version: 9, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
}

// A connection counts against the limits until its requests are done, so consumers
// that give up and come back would otherwise use them all during an outage.
func TestClosingASessionEndsACommitThatWaitsForTheBucket(t *testing.T) {
	remote, opts := &absentBucket{Bucket: bucket.NewMem()}, embedded.DefaultOptions()
	opts.Store.Bucket = store.BucketOptions{Bucket: remote, Wait: true}
	e, err := embedded.Open(disk.NewMem(), opts)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	p := transactionProbe{t, e}
	p.ask(&kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}})
	p.ask(commitOf("g", 1)) // The first makes the offsets topic.

	remote.away.Store(true)
	defer remote.away.Store(false)
	session, done := e.Open(engine.Peer{}), make(chan engine.Result, 1)
	session.Submit(&engine.Request{Body: commitOf("g", 1), Done: func(r engine.Result) { done <- r }})
	session.Close()
	select {
	case r := <-done:
		if !errors.Is(r.Err, engine.ErrClosed) {
			t.Fatalf("got %+v", r)
		}
	case <-time.After(5 * time.Second):
		t.Fatal("the commit outlasts its session")
	}
}

// These commits name no topic that exists, so each is answered by the goroutine that decides it.
func TestCostlyCommitsLeaveTheEventLoop(t *testing.T) {
	p := openTransactionProbe(t, disk.NewMem())
	defer p.Close()
	p.ask(commitOf("g", 1)) // The first makes the offsets topic.
	for name, req := range map[string]*kmsg.OffsetCommitRequest{
		"many offsets":        commitOf("g", 1000),
		"a long group's name": commitOf(strings.Repeat("g", 30_000), 100),
	} {
		session, submitted, leftLoop := p.Open(engine.Peer{}), make(chan struct{}), make(chan bool, 1)
		session.Submit(&engine.Request{Body: req, Done: func(engine.Result) {
			select {
			case <-submitted:
				leftLoop <- true
			case <-time.After(5 * time.Second):
				leftLoop <- false
			}
		}})
		close(submitted)
		if !<-leftLoop {
			t.Errorf("a commit with %s was decided during Submit", name)
		}
		session.Close()
	}
}
